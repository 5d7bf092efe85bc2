//! What a test file says to the runner. `runtime-js/host/testing` is the other side.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clinch_base::protocol::coverage::FileCoverage;
use clinch_base::protocol::{Failure, Location};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Message {
    /// A path is the names of a test's suites, and its own.
    Started {
        path: Vec<String>,
    },
    Finished(Finished),
    /// The request is a [`Request`], which is read apart so that a bad one fails only its test.
    Question {
        question: u64,
        request: Value,
    },
    /// A snapshot file that is to be written.
    Snapshot {
        file: PathBuf,
        text: String,
    },
    Coverage {
        files: Vec<FileCoverage>,
    },
    Done,
}

#[derive(Deserialize)]
pub struct Finished {
    /// Empty for the file itself.
    pub path: Vec<String>,
    pub location: Option<Location>,
    pub milliseconds: f64,
    /// The reason, which may be empty.
    pub skipped: Option<String>,
    pub failures: Vec<Failure>,
}

#[derive(Deserialize)]
pub struct Request {
    #[serde(default)]
    pub session: usize,
    #[serde(flatten)]
    pub operation: Operation,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase", deny_unknown_fields)]
pub enum Operation {
    /// Makes a workspace, which the test fills before the session starts.
    Open,
    Start(Start),
    CallTool {
        name: String,
        input: Value,
        validate: bool,
    },
    RunCommand {
        name: String,
        input: String,
    },
    PassToolCall(super::dry_run::Request),
    RunHook {
        name: String,
        payload: serde_json::Map<String, Value>,
    },
    BuildMessages {
        messages: Vec<Value>,
    },
    Rules,
    Run(super::agent::Request),
    IsWaiting,
    Tick {
        milliseconds: u64,
    },
    /// The session's events, logs and updates so far.
    Heard,
    Close,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    #[serde(default)]
    pub plugins: Vec<PathBuf>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub provider: Option<String>,
    pub model: Option<String>,
    #[serde(default)]
    pub host: Rules,
    /// This and `clock` are for the plugin's process.
    pub mocks: Value,
    pub clock: Value,
}

/// The host that a session imitates.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Rules {
    #[default]
    Cline,
    Clinch,
}
