//! What a test file says to the runner. `runtime-js/host/testing` is the other side.

use std::collections::BTreeMap;
use std::path::PathBuf;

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
    Start {
        plugins: Option<Vec<PathBuf>>,
        #[serde(default)]
        env: BTreeMap<String, String>,
        provider: Option<String>,
        model: Option<String>,
    },
    CallTool {
        name: String,
        input: Value,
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
    /// The session's events, logs and updates so far.
    Heard,
    Close,
}
