//! One call that `plugin validate` makes of a plugin's handler, and what the worker saw of it.
//! `runtime-js/host/exercise` is the other side.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Failure, Location};

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub handler: Handler,
    /// A hook's payload, a tool's input, a command's text or a builder's messages.
    pub argument: Value,
    /// The data in a tool's second argument.
    pub context: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Handler {
    Hook(&'static str),
    /// By its place among all that `setup` registered.
    Registered(usize),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Observation {
    pub outcome: Outcome,
    /// The fields of the argument that it read.
    pub reads: Vec<Read>,
    /// The same for a tool's context.
    pub context_reads: Vec<Read>,
    /// The objects and lists in the argument that it searched or converted as if they were strings.
    pub taken_for_text: Vec<Read>,
    /// The argument's fields that it changed in place.
    pub changed: Vec<Change>,
    pub was_refused: bool,
    pub ran_program: bool,
    pub printed: bool,
}

impl Observation {
    /// The result, or null if there is none to look at.
    pub fn value(&self) -> &Value {
        match &self.outcome {
            Outcome::Returned {
                value: Some(value), ..
            } => value,
            _ => &Value::Null,
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Outcome {
    Undefined,
    Returned {
        /// As JSON has it. This is `None` if it is too large to look at.
        value: Option<Value>,
        /// A part of it that JSON leaves empty, such as "a Map".
        lost: Option<String>,
    },
    /// JSON cannot hold the result, for the reason given.
    Unserialisable {
        cause: String,
    },
    Threw {
        failure: Box<Failure>,
        /// Such as `TypeError`. It is empty if what was thrown is no error.
        name: String,
        cause: Cause,
    },
    /// It was refused something and has gone on waiting, as a retry does.
    Abandoned,
}

#[derive(Deserialize)]
pub struct Change {
    /// It is empty if the argument is a list.
    pub field: String,
    /// It is known only for an assignment.
    pub location: Option<Location>,
}

/// Who raised an error.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    /// The engine or Node, for a mistake in the code.
    Bug,
    /// The plugin or a dependency, on purpose.
    Thrown,
    /// Node, for a file that is absent or the like.
    Runtime,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Read {
    /// The keys that lead to it, with dots between. Indexes are left out.
    pub path: String,
    pub is_absent: bool,
    /// Where an absent field was read, unless a library did that.
    pub location: Option<Location>,
}
