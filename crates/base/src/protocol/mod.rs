//! The messages between the host and a worker: one JSON object a line, over a socket.
//!
//! The host sends `{id, isQueued, method, params}`, and the worker `{type, id, body}`. Both ends are
//! the same binary, so the format has no version. `runtime-js/host` speaks the worker's side, and
//! a plugin can tamper with that: nothing that a worker sends is trusted.

mod body;
pub mod code;
pub mod coverage;
pub mod facts;
mod hook;
pub mod hook_result;
pub mod places;
pub mod trial;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub use self::body::parse_result;
pub use self::hook::Hook;
pub use crate::failure::{Diagnosis, Failure, FailureKind, Location, Reason};
use crate::json::{Text, Tree};

pub const MAX_MESSAGE_MIB: usize = 64;
pub const MAX_MESSAGE_BYTES: usize = MAX_MESSAGE_MIB << 20;

/// How many different accesses are recorded for one plugin.
pub const MAX_ACCESSES: usize = 20_000;

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "method", content = "params", rename_all = "camelCase")]
pub enum Request<'a> {
    /// Answered with a [`Manifest`].
    Load {
        entry: &'a Path,
        environment: &'a Value,
        /// Added to `process.env`. The keeper is not confined, so it must never be started with them.
        variables: &'a BTreeMap<String, String>,
        /// What the entry holds, if it is a plugin package and so has no module to import.
        package: Option<&'a Text>,
    },
    /// Answered with [`Contributions`].
    Setup,
    /// Comes before `Load`, and has the worker watch what the load depends on and does.
    Witness {
        watch: crate::footprint::Watch,
    },
    /// Comes after `Setup`. Answered with a `Footprint`.
    Testify,
    Tool {
        name: &'a str,
        input: &'a Text,
        /// The context's data, or only the id of a call from outside any agent.
        context: &'a Value,
        validate: bool,
    },
    Hook {
        name: &'a str,
        payload: &'a Tree,
    },
    /// Runs `onEvent`, once the earlier events have been handled.
    #[serde(rename_all = "camelCase")]
    Event {
        payload: &'a Tree,
        /// Whether the payload's snapshot is to have the run's messages.
        has_history: bool,
        /// Those messages, unless they are the ones that the worker was sent last.
        history: Option<&'a Text>,
    },
    Command {
        name: &'a str,
        input: &'a str,
    },
    Rule {
        index: usize,
    },
    BuildMessages {
        index: usize,
        messages: &'a [Value],
    },
    /// Answered with the next event from a model that the plugin provides, or null at the end.
    Model {
        /// `{choice, request}`, to begin a reply.
        start: Option<&'a Value>,
    },
    /// Answered with the messages of the cleanups that threw.
    Dispose,
    /// Fires a call's `AbortSignal`. Not answered.
    Abort {
        id: u64,
        reason: &'a str,
    },
    /// Answered with [`ReplyKind::Probed`], as soon as the worker's thread is free.
    Probe,

    // In place of the above, for `plugin validate`; the answers are `facts`.
    Survey {
        entry: &'a Path,
    },
    ExamineImport {
        entry: &'a Path,
        environment: &'a Value,
        variables: &'a BTreeMap<String, String>,
    },
    #[serde(rename_all = "camelCase")]
    ExamineSetup {
        limit_ms: u64,
    },
    /// Answered with an `Observation`.
    Exercise(&'a trial::Trial),
    /// Waits that long, or until the plugin is idle. Answered with a `Rest`.
    #[serde(rename_all = "camelCase")]
    ExamineRest {
        limit_ms: u64,
    },

    // For a plugin under `plugin test`.
    /// Answered with what the tool's own schema finds wrong with the input, or null.
    CheckInput {
        name: &'a str,
        input: &'a Text,
    },
    /// Answered with whether a call has got as far as it can without more mocked time.
    IsWaiting,
    /// Lets mocked time pass.
    Tick {
        milliseconds: u64,
    },

    // In place of the above, for a test file.
    #[serde(rename_all = "camelCase")]
    StartTests {
        entry: &'a Path,
        filters: &'a [String],
        refuses_only: bool,
        updates_snapshots: bool,
        coverage: Option<&'a coverage::Scope>,
    },

    // In place of the above, for `clinch run`.
    StartRun {
        plan: &'a Value,
    },

    // For both.
    /// Answered when the test file or the agent has something to say or to ask.
    NextMessage,
    Answer {
        question: u64,
        answer: &'a Value,
    },
}

impl Request<'_> {
    /// The parts that may be large, and need not be copied.
    pub fn texts(&self) -> Vec<&Text> {
        match self {
            Self::Tool { input, .. } => vec![input],
            Self::Hook { payload, .. } => payload.texts(),
            Self::Event {
                payload, history, ..
            } => payload.texts().into_iter().chain(*history).collect(),
            _ => Vec::new(),
        }
    }
}

/// The body stays unparsed, so that one which is nested too deeply fails its call alone.
#[derive(Deserialize)]
pub struct Reply<'a> {
    #[serde(rename = "type")]
    pub kind: ReplyKind,
    pub id: u64,
    #[serde(borrow)]
    pub body: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReplyKind {
    Result,
    /// The body is a [`Failure`].
    Failure,
    /// A call that was sent as queued is about to run.
    Began,
    /// That call has let go of the thread, and is waiting for something.
    Waiting,
    Probed,
    /// From a running tool's `emitUpdate`.
    Update,
    /// The body is an [`Emitted`].
    Event,
    /// An update or an event could not be sent, and the body says why.
    Dropped,
    /// The body is a [`Failure`], and the id is that of the last request that was read.
    Crash,
    /// The body is an `Access`.
    Access,

    /// The body is the URL at which a debugger can attach.
    Inspector,
}

#[derive(Deserialize)]
pub struct Emitted {
    pub name: String,
    #[serde(default)]
    pub payload: Value,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub name: String,
    pub capabilities: Vec<String>,
    #[serde(default)]
    pub provider_ids: Vec<String>,
    #[serde(default)]
    pub model_ids: Vec<String>,
}

impl Manifest {
    /// Whether the plugin is meant for that provider and model.
    pub fn targets(&self, provider: Option<&String>, model: Option<&String>) -> bool {
        let matches = |ids: &[String], id: Option<&String>| {
            ids.is_empty() || id.is_some_and(|id| ids.contains(id))
        };
        matches(&self.provider_ids, provider) && matches(&self.model_ids, model)
    }
}

/// What `setup` registered, in the order in which it did.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contributions {
    pub hooks: Vec<String>,
    pub tools: Vec<ToolDescriptor>,
    pub commands: Vec<Command>,
    pub rules: Vec<Rule>,
    pub message_builders: Vec<MessageBuilder>,
    pub providers: Vec<Value>,
    pub model_providers: Vec<ModelProvider>,
    pub automation_event_types: Vec<Value>,
    pub mcp_servers: Vec<Value>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolDescriptor {
    /// Every field of the tool that is not a function.
    #[serde(deserialize_with = "shared_object")]
    pub definition: Arc<Value>,
    /// Whether the worker checks the input, with the library that made the schema.
    pub parses_input: bool,
}

impl ToolDescriptor {
    /// The tool's own `timeoutMs`, if it is one that JavaScript's timers would take.
    pub fn timeout(&self) -> Option<Duration> {
        let milliseconds = self.definition["timeoutMs"]
            .as_f64()
            .filter(|limit| *limit >= 1.0)?;
        Some(Duration::from_millis(
            milliseconds.min(i32::MAX.into()) as u64
        ))
    }
}

fn shared_object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Value>, D::Error> {
    Map::deserialize(deserializer).map(|fields| Arc::new(fields.into()))
}

#[derive(Deserialize, Serialize)]
pub struct Command {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Absent if it comes from a function.
    pub content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_tool_available: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct MessageBuilder {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// From `Llms.registerProvider` or `Llms.registerHandler`.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelProvider {
    pub id: String,
    pub default_model_id: String,
    /// The variables that may hold its key.
    pub env: Vec<String>,
}
