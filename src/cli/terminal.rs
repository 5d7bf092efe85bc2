//! Writes to the standard streams, so that plugins' text stays text.

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

/// Whether a terminal would act on the character, or reorder the text around it.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes what `keep` does not allow as `\uXXXX`, which is also valid inside a JSON string.
fn escape(text: &str, keep: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut copied = 0;
    for (index, found) in text.match_indices(|c| is_unsafe(c) && !keep.contains(&c)) {
        escaped.push_str(&text[copied..index]);
        escaped.extend(found.chars().map(|c| format!("\\u{:04x}", c as u32)));
        copied = index + found.len();
    }
    escaped + &text[copied..]
}

/// Text that must stay on one line.
pub fn line(text: &str) -> String {
    escape(text, &['\t'])
}

pub fn lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\t', '\n'])
}

pub fn print_json(value: &impl Serialize) -> ExitCode {
    match serde_json::to_string_pretty(value) {
        Ok(json) => print(&escape(&json, &['\n'])),
        Err(error) => fail(&error),
    }
}

/// Prints text that has been made safe, and a newline.
pub fn print(text: &str) -> ExitCode {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{text}").and_then(|()| stdout.flush()) {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail(&error),
        _ => ExitCode::SUCCESS,
    }
}

/// As `print`, to standard error.
pub fn eprint(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

fn fail(error: &dyn std::error::Error) -> ExitCode {
    eprint(&format!("error: cannot write the output: {error}"));
    ExitCode::FAILURE
}
