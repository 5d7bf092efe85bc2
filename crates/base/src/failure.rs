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
    #[serde(default)]
    pub diagnosis: Diagnosis,
}

/// What the runtime knows about a thrown error, so that nobody has to read its message.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Diagnosis {
    /// This is `None` for an error that the plugin or a dependency made up itself.
    pub reason: Option<Reason>,
    /// The files whose code was running when the error was made, innermost first.
    pub stack_files: Vec<PathBuf>,
    /// The paths and hosts that the plugin was refused while the failed call ran.
    pub refused_targets: Vec<String>,
}

/// Why the runtime raised an error. `runtime-js/host/failure.ts` is the other side.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Reason {
    /// A source file does not parse. The description leaves out the position.
    SyntaxError { description: String },
    /// An `import` or a `require` leads nowhere.
    UnresolvedImport {
        specifier: String,
        importer: Option<PathBuf>,
    },
    /// The plugin used an export of `@cline/*` that clinch does not implement.
    UnprovidedExport,
    /// The plugin or a dependency used something that only Bun has.
    BunApi,
    /// A system call found no file at this path.
    MissingFile { path: PathBuf },
    /// A program ended before its input had been written.
    BrokenPipe,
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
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
