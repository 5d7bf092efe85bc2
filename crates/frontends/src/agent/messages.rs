//! The messages from the agent's worker. `runtime-js/host/agent` is the other side.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Message {
    Question {
        question: u64,
        request: Question,
    },
    Done {
        ending: Ending,
        /// Steering that came too late for the run.
        unread: Vec<String>,
    },
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum Question {
    /// This is answered when there is steering or an interruption. Every answer carries those.
    Wait,
    Hook {
        name: String,
        payload: Value,
    },
    Event {
        event: Value,
        /// The payload for `onEvent`, if a plugin has that hook.
        payload: Option<Value>,
        /// The messages of the payload's snapshot, unless they are those of the event before.
        history: Option<Value>,
    },
    Admit {
        call: Call,
        snapshot: Value,
    },
    Execute {
        id: String,
        snapshot: Value,
    },
    Conclude {
        call: Call,
        snapshot: Value,
        /// This is `{error}` for a call that the loop refused without asking to admit it.
        #[serde(default)]
        flaw: Value,
    },
    BuildMessages {
        messages: Vec<Value>,
    },
    /// Asks for the next event of a plugin model's reply. A `request` starts a new reply.
    PluginModel {
        request: Option<Value>,
    },
    Playback {
        request: Value,
    },
    Record {
        messages: Vec<Value>,
        reply: Vec<Value>,
    },
}

#[derive(Deserialize)]
pub struct Call {
    #[serde(rename = "toolCallId")]
    pub id: String,
    #[serde(rename = "toolName")]
    pub name: String,
    #[serde(default)]
    pub input: Value,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    pub status: Status,
    pub text: String,
    pub messages: Vec<Value>,
    /// Why the run did not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing)]
    pub error_class: Option<String>,
    #[serde(default, skip_serializing)]
    pub is_out_of_turns: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Completed,
    Aborted,
    Failed,
}

impl Ending {
    /// Makes the ending for a slash command that left the model nothing to do.
    pub(super) fn of_command(reply: Option<String>) -> Self {
        Self {
            status: Status::Completed,
            text: reply.unwrap_or_default(),
            messages: Vec::new(),
            reason: None,
            error_class: None,
            is_out_of_turns: false,
        }
    }
}
