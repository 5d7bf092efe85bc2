//! Parses the patch format of `apply_patch`.

use clinch_base::bom;

use crate::text;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const ADD: &str = "*** Add File: ";
const DELETE: &str = "*** Delete File: ";
const UPDATE: &str = "*** Update File: ";
const MOVE: &str = "*** Move to: ";
const END_OF_FILE: &str = "*** End of File";
/// The starts of the lines that a patch with no markers may be wrapped in.
const WRAPPERS: [&str; 4] = ["%%bash", "apply_patch", "EOF", "```"];

#[derive(Debug, PartialEq)]
pub enum Action<'a> {
    Add(Vec<&'a str>),
    Delete,
    Update {
        move_to: Option<&'a str>,
        hunks: Vec<Hunk<'a>>,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk<'a> {
    /// A line of the file that comes before the hunk.
    pub anchor: Option<&'a str>,
    pub lines: Vec<(Role, &'a str)>,
    pub is_at_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Kept,
    Removed,
    Added,
}

/// Returns each path in the patch, with what is to happen to it.
pub fn parse(patch: &str) -> Result<Vec<(&str, Action<'_>)>, String> {
    let lines: Vec<_> = bom::strip(patch).lines().collect();
    let body = body(&lines)?;
    let mut actions = Vec::new();
    for (line, number) in lines[body.clone()].iter().zip(body.start + 1..) {
        read_line(line, &mut actions).map_err(|cause| {
            format!(
                "line {number} of the patch, {:?}: {cause}",
                text::head(line, 200)
            )
        })?;
    }
    match actions.is_empty() {
        true => Err("the patch names no file".to_owned()),
        false => Ok(actions),
    }
}

fn body(lines: &[&str]) -> Result<std::ops::Range<usize>, String> {
    let begin = lines.iter().position(|line| line.starts_with(BEGIN));
    let end = lines.iter().rposition(|line| line.starts_with(END));
    match (begin, end) {
        (Some(begin), Some(end)) if begin < end => Ok(begin + 1..end),
        (None, None) => {
            let is_wrapper = |line: &str| WRAPPERS.iter().any(|start| line.starts_with(start));
            let is_content = |line: &&str| !line.is_empty() && !is_wrapper(line);
            let first = lines.iter().position(is_content).unwrap_or(0);
            Ok(first
                ..lines
                    .iter()
                    .rposition(is_content)
                    .map_or(0, |last| last + 1))
        }
        _ => Err(format!(
            "the patch needs both `{BEGIN}` and, after it, `{END}`; it may have been cut short"
        )),
    }
}

fn read_line<'a>(
    line: &'a str,
    actions: &mut Vec<(&'a str, Action<'a>)>,
) -> Result<(), &'static str> {
    let update = Action::Update {
        move_to: None,
        hunks: Vec::new(),
    };
    for (heading, action) in [
        (ADD, Action::Add(Vec::new())),
        (DELETE, Action::Delete),
        (UPDATE, update),
    ] {
        if let Some(path) = line.strip_prefix(heading) {
            actions.push((path_in(path)?, action));
            return Ok(());
        }
    }
    match actions.last_mut() {
        None | Some((_, Action::Delete)) => {
            return Err("expected `*** Add File:`, `*** Update File:` or `*** Delete File:`");
        }
        Some((_, Action::Add(lines))) => {
            lines.push(
                line.strip_prefix('+')
                    .ok_or("each line of a new file must start with `+`")?,
            );
        }
        Some((_, Action::Update { move_to, hunks })) => match line.strip_prefix(MOVE) {
            Some(path) if move_to.is_none() && hunks.is_empty() => *move_to = Some(path_in(path)?),
            _ => read_hunk_line(line, hunks)?,
        },
    }
    Ok(())
}

fn path_in(text: &str) -> Result<&str, &'static str> {
    let path = Some(text.trim()).filter(|path| !path.is_empty());
    path.ok_or("the path is missing")
}

fn read_hunk_line<'a>(line: &'a str, hunks: &mut Vec<Hunk<'a>>) -> Result<(), &'static str> {
    if let Some(anchor) = line.strip_prefix("@@") {
        let anchor = Some(anchor.trim()).filter(|anchor| !anchor.is_empty());
        hunks.push(Hunk {
            anchor,
            ..Hunk::default()
        });
        return Ok(());
    }
    hunks.extend(hunks.is_empty().then(Hunk::default));
    let hunk = hunks.last_mut().filter(|hunk| !hunk.is_at_end);
    let hunk = hunk.ok_or("expected `@@` or another file")?;
    match line.as_bytes() {
        [] => return Err("a blank line that stays must be written as one space"),
        _ if line.trim_end() == END_OF_FILE => hunk.is_at_end = true,
        [b'*', b'*', b'*', ..] => return Err("this heading is unknown, or out of place"),
        [b'+', ..] => hunk.lines.push((Role::Added, &line[1..])),
        [b'-', ..] => hunk.lines.push((Role::Removed, &line[1..])),
        [b' ', ..] => hunk.lines.push((Role::Kept, &line[1..])),
        _ => hunk.lines.push((Role::Kept, line)),
    }
    Ok(())
}
