//! The `search_codebase` tool, which searches the workspace with regular expressions.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use clinch_base::blocking::blocking;
use fancy_regex::{Regex, RegexBuilder};
use grep_matcher::{Match, Matcher, NoCaptures};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::batch::{TIME_LIMIT, check_batch, outcome, run_batch, with_timeout};
use super::confinement::Operation;
use super::input::ToolInput;
use super::text::MAX_LINE;
use super::walk::Files;
use super::{Context, confinement, paths, text};

const MAX_HITS: usize = 100;
const CONTEXT: u64 = 2;

#[derive(Deserialize)]
pub struct Input {
    queries: Vec<String>,
}

impl ToolInput for Input {
    fn check(&self) -> Result<(), String> {
        check_batch(&self.queries)
    }
}

pub async fn run(input: Input, context: &Context) -> Value {
    let files = &Arc::new(Files::new(context));
    let answer = |query: String| async move {
        let cancelled = CancellationToken::new();
        let _on_drop = cancelled.clone().drop_guard();
        let (pattern, files) = (query.clone(), files.clone());
        let search = blocking(move || search(&pattern, &files, cancelled));
        let result = with_timeout(TIME_LIMIT, search).await;
        outcome(
            &query,
            result.map_err(|cause| format!("Search failed: {cause}")),
        )
    };
    run_batch(input.queries.into_iter().map(answer).collect()).await
}

fn search(query: &str, files: &Files, cancelled: CancellationToken) -> Result<String, String> {
    let workspace = &*files.context.workspace;
    confinement::check(Operation::Read(workspace)).map_err(paths::error_in(workspace))?;
    let regex = RegexBuilder::new(query).case_insensitive(true).build();
    let regex = regex.map_err(|error| format!("Invalid regex pattern: {query}. {error}"))?;
    let pattern = Pattern { regex, cancelled };
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .before_context(CONTEXT as usize)
        .after_context(CONTEXT as usize)
        .build();
    let (mut hits, mut searched, mut skipped) = (Vec::new(), 0, Vec::new());
    let mut secrets = Vec::new();
    for entry in (0..).map_while(|index| files.get(index)) {
        if hits.len() == MAX_HITS || pattern.cancelled.is_cancelled() {
            break;
        }
        let name = entry.path.strip_prefix(workspace).unwrap_or(&entry.path);
        if entry.is_secret {
            secrets.push(name.display().to_string());
            continue;
        }
        let Ok(file) = paths::open(&entry.path, paths::MAX_BYTES) else {
            continue;
        };
        searched += 1;
        let mut found = FileHits {
            regex: &pattern.regex,
            room: MAX_HITS - hits.len(),
            places: Vec::new(),
            lines: BTreeMap::new(),
        };
        let read = searcher.search_file(&pattern, &file, &mut found);
        skipped.extend(read.map_err(paths::error_in(name)).err());
        hits.extend(found.places.iter().map(|place| found.show(name, *place)));
    }

    let (count, mut searched) = (hits.len(), format!("Searched {searched} files."));
    if let Some(first) = skipped.first() {
        searched += &format!(" Not to the end: {}, such as {first}", skipped.len());
    }
    if let Some(first) = secrets.first() {
        searched += &format!(" Left out as secrets: {}, such as {first}", secrets.len());
    }
    let plural = match count {
        0 => return Ok(format!("No results found for pattern: {query}\n{searched}")),
        1 => "",
        _ => "s",
    };
    hits.extend((count == MAX_HITS).then(|| {
        format!("(Showing first {MAX_HITS} results. A narrower pattern will find the others.)")
    }));
    let hits = hits.join("\n");
    let report = format!("Found {count} result{plural} for pattern: {query}\n{searched}\n\n{hits}");
    let total = text::length(&report);
    let notice = format!("search output truncated: {total} chars total. Narrow the pattern");
    Ok(text::truncate_middle(report, &notice))
}

/// Models write JavaScript's patterns, with look-around and bare braces, which ripgrep's own
/// matcher refuses.
struct Pattern {
    regex: Regex,
    cancelled: CancellationToken,
}

impl Matcher for Pattern {
    type Captures = NoCaptures;
    type Error = String;

    /// The searcher asks only whether a line matches, so a match is the whole of it.
    fn find_at(&self, line: &[u8], at: usize) -> Result<Option<Match>, String> {
        if self.cancelled.is_cancelled() {
            return Err("the search was cancelled".to_owned());
        }
        let is_match = self.regex.is_match(&*decode(&line[at..]));
        let is_match = is_match.map_err(|error| format!("{error}; simplify the pattern"))?;
        Ok(is_match.then(|| Match::new(at, line.len())))
    }

    fn new_captures(&self) -> Result<NoCaptures, String> {
        Ok(NoCaptures::new())
    }
}

fn decode(line: &[u8]) -> std::borrow::Cow<'_, str> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line))
}

/// One file's hits.
struct FileHits<'a> {
    regex: &'a Regex,
    room: usize,
    /// The line and column of each hit.
    places: Vec<(u64, usize)>,
    /// The lines with hits, and those around them.
    lines: BTreeMap<u64, String>,
}

impl FileHits<'_> {
    /// Returns whether more lines are wanted.
    fn keep(&mut self, number: u64, line: &str) -> bool {
        let line = text::head(line, MAX_LINE).to_owned();
        self.lines.insert(number, line);
        let is_context_due = |(last, _): &(u64, usize)| number < last + CONTEXT;
        self.places.len() < self.room || self.places.last().is_some_and(is_context_due)
    }

    fn show(&self, name: &Path, (line, column): (u64, usize)) -> String {
        let around = self
            .lines
            .range(line.saturating_sub(CONTEXT)..=line + CONTEXT);
        let around = around.map(|(number, text)| {
            let mark = if *number == line { '>' } else { ' ' };
            format!("{mark} {number}: {text}\n")
        });
        let around: String = around.collect();
        format!("{}:{line}:{column}\n{around}", name.display())
    }
}

impl Sink for FileHits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, hit: &SinkMatch<'_>) -> io::Result<bool> {
        let (number, line) = (hit.line_number().unwrap_or(0), decode(hit.bytes()));
        let matches = self.regex.find_iter(&*line).map_while(Result::ok);
        let places = matches.map(|found| (number, text::length(&line[..found.start()]) + 1));
        let room = self.room - self.places.len();
        self.places.extend(places.take(room));
        Ok(self.keep(number, &line))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        Ok(self.keep(line.line_number().unwrap_or(0), &decode(line.bytes())))
    }
}
