//! Runs the commands of a `console` block and compares what they print with the lines below them.

use std::ops::Range;
use std::path::Path;
use std::{fs, io};

use libtest_mimic::Failed;
use regex::Regex;
use snapbox::Data;
use snapbox::filter::NormalizeToExpected;
use snapbox::report::{Palette, write_diff};

use crate::Problem;
use crate::markdown::Block;
use crate::shell::Shell;

/// A command that did not print what the document says, or exited with another status.
pub struct Mismatch {
    command: String,
    /// Where the expected output stands in the document.
    lines: Range<usize>,
    indent: String,
    expected: String,
    /// The real output, with those wildcards of `expected` that still match.
    actual: String,
}

pub fn run(block: &Block, shell: &mut Shell) -> Result<Vec<Mismatch>, Failed> {
    let lines = &block.lines;
    let mut mismatches = Vec::new();
    let mut next = 0;
    while next < lines.len() {
        let start = block.end_of_command(next);
        let command = lines[next..start].join("\n");
        let Some(command) = command.strip_prefix("$ ") else {
            let line = block.start + 1;
            return Err(format!("line {line}: a console block must start with `$ `").into());
        };
        let is_output = |line: &&String| !line.starts_with("$ ");
        next = start + lines[start..].iter().take_while(is_output).count();
        let expected = tidy(&lines[start..next].join("\n"));
        let (pattern, status) = split_status(&expected);

        let output = shell.run(command)?;
        let text = tidy(&output.text);
        let is_match = to_regex(&tidy(pattern))?.is_match(&text);
        if is_match && output.status == status {
            continue;
        }
        let mut actual = match is_match {
            true => pattern.to_owned(),
            false => keep_wildcards(&text, pattern),
        };
        if output.status != 0 {
            actual += &format!("[exit {}]\n", output.status);
        }
        let first = block.start + start;
        mismatches.push(Mismatch {
            command: command.to_owned(),
            lines: first..first + expected.lines().count(),
            indent: block.indent.clone(),
            expected,
            actual,
        });
    }
    Ok(mismatches)
}

/// Drops what a reader cannot see: spaces at the end of a line, and blank lines at the end.
fn tidy(text: &str) -> String {
    let lines = text.trim_end().lines();
    lines.flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// Takes a last line `[exit N]` off the expected output.
fn split_status(expected: &str) -> (&str, u8) {
    let stated = expected.rsplit_once("[exit ").and_then(|(text, rest)| {
        let status = rest.strip_suffix("]\n")?.parse().ok()?;
        Some((text, status))
    });
    stated.unwrap_or((expected, 0))
}

/// snapbox has the same wildcards, but tries only the first place where the text after one fits.
/// That rejects right output in which a line repeats, as `}` does in JSON.
fn to_regex(pattern: &str) -> Result<Regex, regex::Error> {
    let line = |line| match line {
        "..." => r"(?:.*\n)*".to_owned(),
        _ => regex::escape(line).replace(&regex::escape("[..]"), ".*") + r"\n",
    };
    let lines: String = pattern.lines().map(line).collect();
    Regex::new(&format!("^{lines}$"))
}

fn keep_wildcards(text: &str, pattern: &str) -> String {
    let normalizer = NormalizeToExpected::new().redact();
    let normalized = normalizer.normalize(Data::text(text), &Data::text(pattern));
    normalized.to_string()
}

impl Mismatch {
    pub fn problem(&self) -> Problem {
        let mut message = format!("$ {}", self.command);
        let [expected, actual] = [&self.expected, &self.actual].map(Data::text);
        write_diff(
            &mut message,
            &expected,
            &actual,
            None,
            None,
            Palette::plain(),
        )
        .unwrap();
        Problem {
            line: self.lines.start - 1,
            message,
        }
    }
}

/// Replaces the expected output of each mismatch with the real output.
pub fn overwrite(path: &Path, mismatches: &[Mismatch]) -> io::Result<()> {
    if mismatches.is_empty() {
        return Ok(());
    }
    let text = fs::read_to_string(path)?;
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    // Working upwards leaves the positions of the remaining mismatches as they were.
    for mismatch in mismatches.iter().rev() {
        let indent = |line| format!("{}{line}", mismatch.indent).trim_end().to_owned();
        lines.splice(mismatch.lines.clone(), mismatch.actual.lines().map(indent));
    }
    fs::write(path, lines.join("\n") + "\n")
}
