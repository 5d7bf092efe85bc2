//! The `read_files` tool, which reads text files and images.

use std::io::{self, BufRead, BufReader, Read};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use clinch_base::blocking::blocking;
use clinch_base::files::{children, name_of, real_name, real_path};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::batch::{check_batch, outcome, run_batch, with_timeout};
use super::confinement::Operation;
use super::context::IsSecret;
use super::input::ToolInput;
use super::text::{MAX_LINE, MAX_OUTPUT};
use super::{confinement, paths, text};

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_LINES: usize = 2000;
/// How many lines a read without `end_line` goes through, only to tell how long the file is.
const MAX_COUNTED: usize = 50_000;
const MAX_IMAGE_BYTES: u64 = 10_000_000;
/// For all the images of one call. As base64 they still fit in a message to an `afterTool` hook.
const IMAGE_BUDGET_MB: u64 = 20;

#[derive(Deserialize)]
pub struct Input {
    files: Vec<Request>,
}

#[derive(Deserialize)]
struct Request {
    path: String,
    start_line: Option<NonZeroUsize>,
    end_line: Option<NonZeroUsize>,
}

impl ToolInput for Input {
    fn check(&self) -> Result<(), String> {
        check_batch(&self.files)
    }
}

pub struct PreparedReads {
    /// Each request, with the real path of its file.
    files: Vec<(Request, PathBuf)>,
    pub are_in_workspace: bool,
    pub has_secret: bool,
}

pub fn prepare(input: Input, workspace: &Path, is_secret: &IsSecret) -> PreparedReads {
    let locate = |request: Request| {
        let path = workspace.join(&request.path);
        let real = PathBuf::from(real_path(&similar_name(&path).unwrap_or(path)));
        (request, real)
    };
    let files: Vec<_> = input.files.into_iter().map(locate).collect();
    let are_in_workspace = files.iter().all(|(_, real)| real.starts_with(workspace));
    // A link with a secret's name makes a secret of what it leads to.
    let has_secret = files.iter().any(|(request, real)| {
        is_secret(real) || is_secret(&real_name(&workspace.join(&request.path)))
    });
    PreparedReads {
        files,
        are_in_workspace,
        has_secret,
    }
}

/// Finds the file whose name differs from a missing one only in typography, as a screenshot's does
/// by its narrow space.
fn similar_name(path: &Path) -> Option<PathBuf> {
    let folder = path.parent().filter(|_| !path.exists())?;
    confinement::check(Operation::Read(&real_path(folder))).ok()?;
    let name = name_of(path);
    let wanted = text::fold_typography(&name);
    let mut others = children(folder).into_iter();
    others.find(|other| text::fold_typography(&name_of(other)) == wanted)
}

pub async fn run(reads: PreparedReads) -> Value {
    let files = blocking(move || {
        let mut left = IMAGE_BUDGET_MB * 1_000_000;
        let mut fits = |real: &Path| {
            let size = image_format(real).and_then(|_| real.metadata().ok());
            let size = size
                .map(|it| it.len())
                .filter(|size| *size <= MAX_IMAGE_BYTES);
            left.checked_sub(size.unwrap_or(0))
                .map(|rest| left = rest)
                .is_some()
        };
        Vec::from_iter(reads.files.into_iter().map(|file| (fits(&file.1), file)))
    });
    run_batch(files.await.into_iter().map(read).collect()).await
}

async fn read((fits, (request, real)): (bool, (Request, PathBuf))) -> Value {
    let start = request.start_line.map_or(1, usize::from);
    let end = request.end_line.map(usize::from);
    let query = match (request.start_line, end) {
        (None, None) => request.path,
        (_, None) => format!("{}:{start}-EOF", request.path),
        (_, Some(end)) => format!("{}:{start}-{end}", request.path),
    };
    let result = match end {
        Some(end) if start > end => Err(format!(
            "Invalid file range: start_line {start} is after end_line {end}"
        )),
        _ if !fits => Err(format!(
            "Error reading file: the images of one call are limited to {IMAGE_BUDGET_MB} MB; read it in another"
        )),
        _ => {
            let read =
                blocking(move || contents(&real, start, end).map_err(paths::error_in(&real)));
            let result = with_timeout(TIME_LIMIT, read).await;
            result.map_err(|cause| format!("Error reading file: {cause}"))
        }
    };
    outcome(&query, result)
}

fn contents(real: &Path, start: usize, end: Option<usize>) -> io::Result<Value> {
    // The size that a file in `/proc` claims is no limit.
    let open = |limit| paths::open(real, limit).map(|file| file.take(limit));
    let Some(format) = image_format(real) else {
        // A byte order mark selects the encoding, as it does for a search, and is removed.
        let text = DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(open(paths::MAX_BYTES)?);
        return Ok(numbered(BufReader::new(text), start, end)?.into());
    };
    let mut bytes = Vec::new();
    open(MAX_IMAGE_BYTES)?.read_to_end(&mut bytes)?;
    let (data, media_type) = (BASE64_STANDARD.encode(bytes), format!("image/{format}"));
    let mut image = json!({ "type": "image", "data": null, "mediaType": media_type });
    // `json!` would copy it.
    image["data"] = data.into();
    Ok(vec![
        json!({ "type": "text", "text": "Successfully read image" }),
        image,
    ]
    .into())
}

fn image_format(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "jpg" | "jpeg" => Some("jpeg"),
        other => ["png", "gif", "webp"].into_iter().find(|it| *it == other),
    }
}

fn numbered(file: impl BufRead, start: usize, end: Option<usize>) -> io::Result<String> {
    let last_allowed = start.saturating_add(MAX_LINES - 1);
    let last_allowed = last_allowed.min(end.unwrap_or(usize::MAX));
    let last_counted = end.unwrap_or(start.saturating_add(MAX_COUNTED - 1));
    let margin = format!("{last_allowed} | \n").len();
    let (mut shown, mut size, mut total) = (Vec::new(), 0, 0);
    for line in file.split(b'\n').take(last_counted) {
        let line = line?;
        total += 1;
        if !(start..=last_allowed).contains(&total) || size > MAX_OUTPUT {
            continue;
        }
        let line = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(&line));
        let line = match text::head(&line, MAX_LINE) {
            head if head.len() < line.len() => format!("{head} [line truncated]"),
            whole => whole.to_owned(),
        };
        size += text::length(&line) + margin;
        shown.extend((size <= MAX_OUTPUT).then_some((total, line)));
    }

    let last = shown.last().map_or(total, |(number, _)| *number);
    let width = last.to_string().len();
    let lines = shown
        .iter()
        .map(|(number, line)| format!("{number:width$} | {line}"));
    let lines = lines.collect::<Vec<_>>().join("\n");
    if last == total {
        return Ok(lines);
    }
    let is_uncounted = end.is_none() && total == last_counted;
    let more = if is_uncounted { "+ lines" } else { "" };
    Ok(format!(
        "{lines}\n\n[Showing lines {start}-{last} of {total}{more}. Set start_line to read on.]"
    ))
}
