//! What a session reports while it works.

use std::sync::Arc;

use serde_json::Value;

/// Something that happened in a session, other than the result of a call.
///
/// Text in an event may come from a plugin, and is not safe to write to a terminal as it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// Something went wrong, and the session goes on.
    Warning(crate::Error),
    /// A plugin, or a program that it started, wrote a line to standard output or error.
    #[non_exhaustive]
    Output {
        /// The plugin's name, or its file's until it has been imported.
        plugin: String,
        /// The line, without its ending.
        line: String,
    },
    /// A plugin called `emitEvent`, or used its logger, telemetry or automation.
    #[non_exhaustive]
    Emitted {
        /// The plugin's name.
        plugin: String,
        /// Cline's name for the event, such as `steer_message` or `plugin_log`.
        name: String,
        /// Null if there was none.
        payload: Value,
    },
    /// A running tool called `emitUpdate`.
    #[non_exhaustive]
    ToolUpdate {
        /// The tool's name.
        tool: String,
        /// What the tool passed.
        update: Value,
    },
}

// Other crates cannot write out a variant that is not exhaustive.
#[doc(hidden)]
impl Event {
    pub fn output(plugin: String, line: String) -> Self {
        Self::Output { plugin, line }
    }

    pub fn emitted(plugin: String, name: String, payload: Value) -> Self {
        Self::Emitted {
            plugin,
            name,
            payload,
        }
    }

    pub fn tool_update(tool: String, update: Value) -> Self {
        Self::ToolUpdate { tool, update }
    }
}

pub type Listener = Arc<dyn Fn(Event) + Send + Sync>;
