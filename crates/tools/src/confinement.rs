//! The check that a tool makes before it touches anything. In a plugin's process the plugin's
//! permissions decide, so that its sub-agents can do no more than it can. Anywhere else everything
//! is allowed.

use std::io;
use std::path::Path;
use std::sync::OnceLock;

use url::Url;

#[derive(Clone, Copy)]
pub enum Operation<'a> {
    Read(&'a Path),
    /// Makes, replaces or removes what has this name.
    Replace(&'a Path),
    MakeFolder(&'a Path),
    Reach(&'a Url),
    Run(&'a str),
}

static CHECKER: OnceLock<fn(Operation) -> io::Result<()>> = OnceLock::new();

/// Sets the checker for the whole process. Only the first call has an effect.
pub fn set_checker(checker: fn(Operation) -> io::Result<()>) {
    CHECKER.get_or_init(|| checker);
}

pub fn check(operation: Operation) -> io::Result<()> {
    CHECKER.get().map_or(Ok(()), |checker| checker(operation))
}
