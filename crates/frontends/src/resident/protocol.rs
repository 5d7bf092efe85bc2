//! What a client and a resident say to each other, once for each connection.
//!
//! The client sends a line that names its build, a line with a [`Request`], and the request's
//! input. The resident sends a line with a [`Response`]. Only the first line and
//! [`Response::Outdated`] have to stay the same from one version to the next.
//!
//! For a command, cues and pulses come before that line. The client may send an [`Answer`], and
//! cancels the work by closing its end.

use std::io;
use std::path::Path;
use std::time::Duration;

use clinch_base::Error;
use clinch_store::state::build_of;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::console::{Cue, Terminal};
use super::environment::Variables;
use crate::hook::Reply;

pub const MAX_INPUT_BYTES: u64 = 64 << 20;

pub(super) const PULSE_INTERVAL: Duration = Duration::from_secs(1);

/// What a resident is to do with a request's input.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    /// Answer it as a hook event of this agent.
    Hook {
        agent: String,
        /// The name that the hook was started by. A user's settings and a project's differ in it.
        sender: String,
    },
    /// Give it to the resident's [`Commands`](super::Commands).
    Command(Order),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// The command's name, for the log.
    pub command: String,
    /// The tool that it calls, if it calls one.
    pub tool: Option<String>,
    pub terminal: Terminal,
    pub details: Value,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub number: u64,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub task: Task,
    /// The resident responds to an event within this. A client takes one that does not for wedged.
    pub time: Duration,
    pub variables: Variables,
    pub input_bytes: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Response {
    /// What the client is to print, and its exit status.
    Done(Reply),
    /// What has come of a command.
    Finished(Box<RawValue>),
    Cue(Cue),
    /// The resident is still at work.
    Pulse,
    Failed(String),
    /// The resident has done nothing, and has made way for one with the client's build and variables.
    Outdated,
}

/// The first line of a request.
pub(super) fn greeting(binary: &Path) -> Result<Vec<u8>, Error> {
    Ok(format!("{binary:?} {}\n", build_of(binary)?).into())
}

pub(super) fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
