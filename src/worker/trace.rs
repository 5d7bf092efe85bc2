//! Finds the source line that a stack trace points at.
//!
//! The worker quotes the line, not the supervisor: a plugin writes its own stack traces, and must
//! not be able to make the supervisor read a file for it.

use std::path::PathBuf;

use url::Url;

use super::sources::{self, Sources};
use crate::protocol::Location;

const CONTEXT_LINES: usize = 2;
/// A longer line is minified code, which nobody wants quoted.
const MAX_LINE_BYTES: usize = 1000;

/// The first position in one of the plugin's own files, or else the first in any file.
pub fn locate(stack: &str, sources: &Sources) -> Option<Location> {
    let positions = || stack.lines().filter_map(position);
    let own = positions().find(|(file, ..)| sources.is_own(file));
    let (file, line, column) = own.or_else(|| positions().next())?;

    let text = file.is_file().then(|| sources::read(&file).ok()).flatten();
    let text = text.unwrap_or_default();
    let first = line.saturating_sub(CONTEXT_LINES + 1);
    let mut excerpt: Vec<_> = text
        .lines()
        .take(line)
        .skip(first)
        .map(str::to_owned)
        .collect();
    if first + excerpt.len() != line || excerpt.iter().any(|line| line.len() > MAX_LINE_BYTES) {
        excerpt.clear();
    }
    Some(Location {
        file,
        line,
        column,
        excerpt,
    })
}

/// Reads `file:///a.ts:1:2` at the end of a line, in parentheses or not.
fn position(frame: &str) -> Option<(PathBuf, usize, usize)> {
    let place = frame[frame.rfind("file:///")?..].trim_end_matches(')');
    let (place, column) = place.rsplit_once(':')?;
    let (url, line) = place.rsplit_once(':')?;
    let file = Url::parse(url).ok()?.to_file_path().ok()?;
    Some((file, line.parse().ok()?, column.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_survives_a_stack_frame() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "ab ():#%?é\u{1F600}1".chars().collect();
        for _ in 0..500 {
            let name: String = (0..rng.usize(1..12))
                .map(|_| rng.choice(&alphabet).unwrap())
                .collect();
            let file = PathBuf::from(format!("/p/{name}/x.ts"));
            let (line, column) = (rng.usize(1..9999), rng.usize(1..999));
            let place = format!("{}:{line}:{column}", Url::from_file_path(&file).unwrap());
            for frame in [
                format!("    at {place}"),
                format!("    at async f ({place})"),
            ] {
                assert_eq!(position(&frame), Some((file.clone(), line, column)));
            }
        }
        assert_eq!(position("    at f (node:fs:1:2)"), None);
    }
}
