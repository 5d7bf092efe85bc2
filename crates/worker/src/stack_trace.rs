//! Finds the source line that a stack trace points at.
//!
//! The worker quotes the line, not the host: a plugin writes its own stack traces, and must
//! not be able to make the host read a file for it.

use std::path::{Path, PathBuf};

use clinch_base::files::absolute;
use clinch_base::protocol::Location;
use deno_core::error::JsError;
use deno_core::sourcemap::SourceMap;
use deno_media_type::data_url::RawDataUrl;
use url::Url;

use super::sources;
use super::sources::Sources;

/// Locates the first frame in one of the plugin's own files, or else the first in any file.
pub fn locate(stack: &str, sources: &Sources) -> Option<Location> {
    let positions = || stack.lines().filter_map(position);
    let own = positions().find(|(file, ..)| sources.is_own(file));
    let (file, line, column) = own.or_else(|| positions().next())?;
    Some(location(file, line, column))
}

/// Follows the file's source map, if it has one, and quotes the line.
pub fn location(file: PathBuf, line: usize, column: usize) -> Location {
    let text = read(&file);
    let (file, line, column, text) =
        original(&file, line, column, &text).unwrap_or((file, line, column, text));
    Location::new(file, &text, line, column)
}

/// Lists the files of the frames that V8 recorded, which an error's message cannot imitate.
pub fn stack_files(error: &JsError) -> Vec<PathBuf> {
    let names = error
        .frames
        .iter()
        .filter_map(|frame| frame.file_name.as_deref());
    names.filter_map(path_of).collect()
}

fn read(file: &Path) -> String {
    let text = || sources::decode(&sources::url(file).ok()?, sources::read_bytes(file).ok()?).ok();
    file.is_file().then(text).flatten().unwrap_or_default()
}

/// Reads the source map that the file's text names. Its sources are relative to the path beside it.
pub fn source_map(file: &Path, text: &str) -> Option<(PathBuf, SourceMap)> {
    let reference = text
        .rsplit_once("//# sourceMappingURL=")?
        .1
        .lines()
        .next()?
        .trim();
    let (map_file, json) = match Url::from_file_path(file).ok()?.join(reference).ok()? {
        url if url.scheme() == "data" => (
            file.to_owned(),
            RawDataUrl::parse(&url).ok()?.into_bytes_and_mime_type().0,
        ),
        url => sources::path(&url)
            .ok()
            .map(|path| (path.clone(), read(&path).into_bytes()))?,
    };
    Some((map_file, SourceMap::from_slice(&json).ok()?))
}

/// Maps a position through the file's source map, and gives the original's text too.
fn original(
    file: &Path,
    line: usize,
    column: usize,
    text: &str,
) -> Option<(PathBuf, usize, usize, String)> {
    let (map_file, map) = source_map(file, text)?;
    let token = map.lookup_token(
        u32::try_from(line).ok()?.checked_sub(1)?,
        u32::try_from(column).ok()?.checked_sub(1)?,
    )?;
    let source = absolute(&map_file.with_file_name(token.get_source()?));
    let text = map
        .get_source_contents(token.get_src_id())
        .map_or_else(|| read(&source), str::to_owned);
    Some((
        source,
        token.get_src_line() as usize + 1,
        token.get_src_col() as usize + 1,
        text,
    ))
}

/// Reads `file:///a.ts:1:2` at the end of a line, in parentheses or not.
fn position(frame: &str) -> Option<(PathBuf, usize, usize)> {
    let place = frame[frame.rfind("file:///")?..].trim_end_matches(')');
    let (place, column) = place.rsplit_once(':')?;
    let (url, line) = place.rsplit_once(':')?;
    Some((path_of(url)?, line.parse().ok()?, column.parse().ok()?))
}

/// A stack frame has the path of a `file:` URL as it is, and a syntax error has it percent-encoded.
fn path_of(url: &str) -> Option<PathBuf> {
    let literal = PathBuf::from(url.strip_prefix("file://")?);
    if literal.exists() {
        return Some(literal);
    }
    Url::parse(url).ok()?.to_file_path().ok()
}
