//! Finds where a hunk belongs. Lines may differ from the file's in spacing and typography, and in
//! nothing else.

use std::borrow::Cow;
use std::cell::LazyCell;

use super::parse::{Hunk, Role};
use crate::document::Line;
use crate::text;

/// Reduces a line to the form in which it is compared.
type Form = fn(&str) -> Cow<'_, str>;

/// The ways to compare lines, strictest first, each with the fuzz that Cline counts for it.
const PASSES: [(Form, usize); 4] = [
    (|line| line.into(), 0),
    (fold, 0),
    (|line| fold(line.trim_end()), 1),
    (|line| fold(line.trim()), REINDENTED),
];
/// The fuzz for a hunk whose indentation is not the file's.
const REINDENTED: usize = 100;
/// The fuzz for a hunk that claims to be at the end of the file, and is not.
const NOT_AT_END: usize = 10_000;

/// Folds typography, and unescapes quotes, which models escape where the file does not.
fn fold(line: &str) -> Cow<'_, str> {
    match text::fold_typography(line) {
        plain if !plain.contains('\\') => plain,
        plain => plain
            .replace("\\`", "`")
            .replace("\\'", "'")
            .replace("\\\"", "\"")
            .into(),
    }
}

/// Returns the file's new lines and the total fuzz, which is Cline's measure of how loosely the
/// hunks matched.
pub fn apply<'a>(file: &[Line<'a>], hunks: &[Hunk<'a>]) -> Result<(Vec<Line<'a>>, usize), String> {
    let forms = PASSES.map(|(form, _)| {
        LazyCell::new(move || file.iter().map(|line| form(line.text)).collect::<Vec<_>>())
    });
    let file_as = |pass: usize| forms[pass].as_slice();
    let (mut patched, mut copied, mut fuzz) = (Vec::new(), 0, 0);
    for (hunk, number) in hunks.iter().zip(1..) {
        let (at, cost) = locate(hunk, copied, &file_as).map_err(|cause| {
            format!("hunk {number} does not match, so nothing was changed: {cause}")
        })?;
        patched.extend(&file[copied..at]);
        (copied, fuzz) = (at, fuzz + cost);
        for run in hunk
            .lines
            .chunk_by(|a, b| (a.0 == Role::Kept) == (b.0 == Role::Kept))
        {
            let added = run.iter().filter(|(role, _)| *role == Role::Added);
            let added: Vec<_> = added.map(|(_, text)| *text).collect();
            let old = &file[copied..][..run.len() - added.len()];
            match run[0].0 {
                Role::Kept => patched.extend(old),
                Role::Added | Role::Removed => patched.extend(Line::in_place_of(old, &added)),
            }
            copied += old.len();
        }
    }
    patched.extend(&file[copied..]);
    // A hunk's blank line may have matched the empty text after the last line ending.
    let ends_in_newline = |lines: &[Line]| lines.last().is_some_and(|last| last.text.is_empty());
    if ends_in_newline(file) && !ends_in_newline(&patched) {
        patched.push(Line::new(""));
    }
    Ok((patched, fuzz))
}

/// Returns the index of the hunk's first line, which is not before `cursor`, and its fuzz.
fn locate<'a>(
    hunk: &Hunk<'_>,
    cursor: usize,
    file_as: &impl Fn(usize) -> &'a [Cow<'a, str>],
) -> Result<(usize, usize), String> {
    let (file, loosest) = (file_as(0), PASSES.len() - 1);
    let anchor = hunk.anchor.and_then(|anchor| {
        let anchor = fold(anchor);
        let mut rest = cursor..file.len();
        let whole = rest.clone().find(|at| file_as(loosest)[*at] == anchor);
        // Models cut a long signature short.
        let begins = |line: &str| {
            let after = line.strip_prefix(&*anchor);
            after.is_some_and(|after| !after.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        whole.or_else(|| rest.find(|at| begins(&file_as(loosest)[*at])))
    });
    let is_indented = |at: usize| file[at].trim() != file[at];
    let (from, fuzz) = anchor.map_or((cursor, 0), |at| (at + 1, usize::from(is_indented(at))));
    // The empty text after the last line ending is a line only to a hunk that says so.
    let end = file.len() - usize::from(file.last().is_some_and(|last| last.is_empty()));

    let old = hunk.lines.iter().filter(|(role, _)| *role != Role::Added);
    let old: Vec<_> = old.map(|(_, text)| *text).collect();
    if old.is_empty() {
        return match hunk.anchor {
            _ if hunk.is_at_end => Ok((end.max(from), fuzz)),
            Some(text) if anchor.is_none() && !hunk.lines.is_empty() => Err(missing(text)),
            _ => Ok((from, fuzz)),
        };
    }

    let find = |starts: &[usize]| {
        PASSES.iter().enumerate().find_map(|(pass, (form, cost))| {
            let old: Vec<_> = old.iter().map(|line| form(line)).collect();
            let at = starts
                .iter()
                .find(|at| file_as(pass)[**at..].starts_with(&old))?;
            Some((*at, fuzz + cost))
        })
    };
    let tails = [file.len(), end].map(|end| end.checked_sub(old.len()));
    let tails = tails.into_iter().flatten();
    let tails: Vec<_> = tails.filter(|at| hunk.is_at_end && *at >= cursor).collect();
    // A hunk often repeats its anchor as its first line.
    let starts: Vec<_> = (anchor.unwrap_or(from)..file.len()).collect();
    let others = |at: usize| -> Vec<_> {
        starts
            .iter()
            .copied()
            .filter(|other| *other != at)
            .collect()
    };
    let is_misplaced = hunk.is_at_end || hunk.anchor.is_some() && anchor.is_none();
    let in_block = anchor.and_then(|at| find(&starts[..block_length(&file[at..])]));
    let is_aligned = |(_, cost): &(usize, usize)| cost - fuzz < REINDENTED;
    // A looser match before this one may be meant, if it is in the block or is indented alike.
    let has_rival = |at: usize| match in_block {
        Some((rival, _)) => rival != at,
        None => anchor
            .is_some_and(|anchor| find(&starts[..at - anchor]).is_some_and(|it| is_aligned(&it))),
    };
    let best = in_block.filter(is_aligned).or_else(|| find(&starts));
    let placed = match (find(&tails), best) {
        (Some(tail), _) => Some(tail),
        // The hunk's hints about its place are wrong, so its lines must fit in only one place.
        (None, Some((at, _))) if is_misplaced && find(&others(at)).is_some() => {
            return Err(match hunk.anchor.filter(|_| anchor.is_none()) {
                Some(text) => missing(text) + ", and the hunk fits in several places",
                None => {
                    "the hunk is not at the end of the file, and fits in several places".to_owned()
                }
            });
        }
        (None, Some((at, _))) if has_rival(at) => {
            return Err("it fits in several places after its `@@` line".to_owned());
        }
        (None, found) => {
            found.map(|(at, fuzz)| (at, fuzz + if hunk.is_at_end { NOT_AT_END } else { 0 }))
        }
    };
    placed.ok_or_else(|| {
        let is_absent = |line: &&&str| !file_as(loosest).contains(&fold(line.trim()));
        let disordered = || {
            format!(
                "the file does not have its lines together from line {} on",
                from + 1
            )
        };
        old.iter()
            .find(is_absent)
            .map_or_else(disordered, |line| missing(line))
    })
}

/// Counts the first line and those that belong to it: the blank ones, the more indented ones, and
/// brackets, which may end a long signature.
fn block_length(lines: &[Cow<'_, str>]) -> usize {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let belongs = |line: &&Cow<'_, str>| {
        let first = line.trim_start().chars().next();
        first.is_none_or(|first| "{}])".contains(first)) || indent(line) > indent(&lines[0])
    };
    1 + lines[1..].iter().take_while(belongs).count()
}

fn missing(line: &str) -> String {
    format!("the file has no line {:?} there", text::head(line, 200))
}
