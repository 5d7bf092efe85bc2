//! What a tool asks before it touches anything. In a plugin's process the plugin's permissions
//! answer, so that its sub-agents can do no more than it can. Anywhere else the answer is yes.

use std::io;
use std::path::Path;
use std::sync::OnceLock;

use url::Url;

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Read(&'a Path),
    /// Makes, replaces or removes what has this name.
    Replace(&'a Path),
    MakeFolder(&'a Path),
    Reach(&'a Url),
    Run(&'a str),
}

static JUDGE: OnceLock<fn(Step) -> io::Result<()>> = OnceLock::new();

/// For the whole process, as confinement is.
pub fn install(judge: fn(Step) -> io::Result<()>) {
    JUDGE.get_or_init(|| judge);
}

pub fn pass(step: Step) -> io::Result<()> {
    JUDGE.get().map_or(Ok(()), |judge| judge(step))
}
