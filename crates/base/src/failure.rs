//! What a plugin threw, and where, as its worker reports it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Failure {
    #[serde(default)]
    pub kind: FailureKind,
    pub message: String,
    #[serde(default)]
    pub causes: Vec<String>,
    pub stack: Option<String>,
    pub location: Option<Location>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    #[default]
    Threw,
    InvalidInput,
    Unsendable,
}

/// A place in an original source file, counted from 1.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Location {
    pub file: PathBuf,
    pub line: usize,
    /// In UTF-16 code units.
    pub column: usize,
    /// The lines up to and including that one. Empty if they cannot be shown.
    pub excerpt: Vec<String>,
}

impl Location {
    const CONTEXT_LINES: usize = 2;
    /// A longer line is minified code, which nobody wants quoted.
    const MAX_LINE_BYTES: usize = 1000;

    pub fn new(file: PathBuf, text: &str, line: usize, column: usize) -> Self {
        let first = line.saturating_sub(Self::CONTEXT_LINES + 1);
        let lines: Vec<_> = text.lines().take(line).skip(first).collect();
        let is_quotable = first + lines.len() == line
            && lines.iter().all(|line| line.len() <= Self::MAX_LINE_BYTES);
        let quoted = lines.into_iter().filter(|_| is_quotable);
        Self {
            file,
            line,
            column,
            excerpt: quoted.map(str::to_owned).collect(),
        }
    }

    /// `offset` is in bytes.
    pub fn at(file: PathBuf, text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let last = before.rsplit('\n').next().unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        Self::new(file, text, line, last.encode_utf16().count() + 1)
    }
}
