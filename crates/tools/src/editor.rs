//! The `editor` tool, which creates a file, or replaces or inserts text in one.

use std::path::Path;

use serde::Deserialize;

use super::changes::{Change, Edit};
use super::document::{Document, Line};
use super::input::{ToolInput, ensure};
use super::{paths, text};

const MAX_TEXT: usize = 6000;
const MAX_SHOWN_LINES: usize = 200;

#[derive(Deserialize)]
pub struct Input {
    path: String,
    old_text: Option<String>,
    new_text: String,
    insert_line: Option<i64>,
}

impl ToolInput for Input {
    fn check(&self) -> Result<(), String> {
        ensure(!self.path.is_empty(), "`path` must not be empty")
    }
}

pub fn prepare(input: Input, workspace: &Path) -> Edit {
    let verb = input.insert_line.map_or("edit", |_| "insert");
    let query = format!("{verb}:{}", input.path);
    let planner = move |workspace: &Path| {
        plan(&input, workspace).map(|(change, report)| (vec![change], report))
    };
    Edit::new(query, "Editor operation failed", planner, workspace)
}

fn plan(input: &Input, workspace: &Path) -> Result<(Change, String), String> {
    let old_text = input.old_text.as_deref().unwrap_or_default();
    for (name, text) in [("old_text", old_text), ("new_text", &input.new_text)] {
        let length = text::length(text);
        if length > MAX_TEXT {
            return Err(format!(
                "{name} has {length} characters, and the limit is {MAX_TEXT}; make several smaller edits"
            ));
        }
    }
    let change = Change::of(paths::target(workspace, &input.path)?)?;
    let path = change.path.display().to_string();
    if !change.exists() && input.insert_line.is_none() {
        let report = format!("File created successfully at: {path}");
        return Ok((change.write(input.new_text.clone().into()), report));
    }

    let document = Document::parse(change.contents()?, &change.path)?;
    let new_text = input.new_text.replace("\r\n", "\n");
    let (after, report) = match input.insert_line {
        Some(line) => {
            let last = document.lines.len() + 1;
            let is_valid = |line: &usize| (1..=last).contains(line);
            let Some(line) = usize::try_from(line).ok().filter(is_valid) else {
                return Err(format!(
                    "insert_line is {line}, and must be from 1 to {last} in {path}"
                ));
            };
            let mut lines = document.lines.clone();
            lines.splice(line - 1..line - 1, new_text.split('\n').map(Line::new));
            let report = format!("Inserted content at line {line} in {path}.");
            (document.render_with(&lines), report)
        }
        None if input.old_text.is_none() => {
            return Err(format!(
                "{path} already exists; give old_text to replace a part of it, or insert_line to add to it"
            ));
        }
        None => {
            let (after, diff) = replace(&document, old_text, &new_text)
                .map_err(|cause| format!("No replacement performed: {cause} in {path}."))?;
            (after, format!("Edited {path}\n{diff}"))
        }
    };
    Ok((change.write(after), report))
}

/// Returns the new contents, and a diff of the lines that changed.
fn replace(document: &Document, old: &str, new: &str) -> Result<(Vec<u8>, String), &'static str> {
    let before = document.texts();
    let (whole, old) = (before.join("\n"), old.replace("\r\n", "\n"));
    let at = whole
        .find(&old)
        .filter(|_| old.is_empty() == whole.is_empty());
    let at = at.ok_or("text not found")?;
    // Two occurrences may overlap.
    if whole.rfind(&old) != Some(at) {
        return Err("multiple occurrences of text found");
    }
    let replaced = whole.replacen(&old, new, 1);
    let after: Vec<_> = replaced.split('\n').collect();

    let same_start = before
        .iter()
        .zip(&after)
        .take_while(|(a, b)| a == b)
        .count();
    let (removed, added) = (&before[same_start..], &after[same_start..]);
    let ends = removed.iter().rev().zip(added.iter().rev());
    let same_end = ends.take_while(|(a, b)| a == b).count();
    let [removed, added] = [removed, added].map(|lines| &lines[..lines.len() - same_end]);

    let mut lines = document.lines.clone();
    let differing = same_start..same_start + removed.len();
    let new_lines = Line::in_place_of(&lines[differing.clone()], added);
    lines.splice(differing, new_lines);
    Ok((
        document.render_with(&lines),
        format_diff(same_start + 1, removed, added),
    ))
}

fn format_diff(first: usize, removed: &[&str], added: &[&str]) -> String {
    // Each side gets half of the room, and whatever the other does not need.
    let room = |other: &[&str]| MAX_SHOWN_LINES - other.len().min(MAX_SHOWN_LINES / 2);
    let mut shown = "```diff\n".to_owned();
    let sides = [('-', removed, room(added)), ('+', added, room(removed))];
    for (sign, lines, room) in sides {
        for (line, number) in lines.iter().take(room).zip(first..) {
            shown += format!("{sign}{number}: {}\n", text::head(line, MAX_TEXT)).as_str();
        }
    }
    let [removed, added] = sides.map(|(_, lines, room)| lines.len().saturating_sub(room));
    if removed + added > 0 {
        let rest = format!("{removed} more removed, {added} more added lines");
        shown += format!("... diff truncated ({rest}) ...\n").as_str();
    }
    shown + "```"
}
