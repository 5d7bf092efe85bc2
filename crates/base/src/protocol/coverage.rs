//! How often each part of a plugin's source has run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The code that a process is to report on.
#[derive(Serialize)]
pub struct Scope {
    /// These count even if they never run.
    pub files: Vec<PathBuf>,
    /// So does whatever runs in this folder, apart from dependencies.
    pub root: Option<PathBuf>,
}

#[derive(Deserialize, Serialize)]
pub struct FileCoverage {
    /// The source, which a source map may have led to.
    pub file: PathBuf,
    pub counts: Vec<(Point, u64)>,
}

/// A place in a source at which runs are counted. It is the same in every process.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Point {
    /// Counted from 1.
    pub line: u32,
    pub column: u32,
    pub kind: PointKind,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum PointKind {
    Statement,
    /// With its name, which may be empty.
    Function(String),
    /// One of the ways on from a choice, by number.
    Branch(usize),
}
