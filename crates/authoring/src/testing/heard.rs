//! What the plugins of a test's session have said, and what they have done wrong.

use clinch_base::protocol::coverage::FileCoverage;
use clinch_base::protocol::{Failure, Hook, Location, hook_result};
use clinch_base::{Error, ErrorKind, Event};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The name of the events that carry a [`Note`].
const NOTE: &str = "clinch:test";

/// `runtime-js/host/testing/rig/report.ts` is the other side.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Note {
    /// The plugin has done something that fails in Cline.
    Fault {
        message: String,
        help: String,
        location: Option<Location>,
    },
    HookResult {
        hook: String,
        result: Value,
    },
    Coverage {
        files: Vec<FileCoverage>,
    },
}

impl Note {
    /// Gives the note, and the name of the plugin that it is about.
    pub fn of(event: &Event) -> Option<(Self, &str)> {
        match event {
            Event::Emitted {
                plugin,
                name,
                payload,
                ..
            } if name == NOTE => Some((Self::deserialize(payload).ok()?, plugin)),
            _ => None,
        }
    }
}

#[derive(Default, Serialize)]
pub struct Heard {
    events: Vec<Value>,
    logs: Vec<Value>,
    updates: Vec<Value>,
    /// A session would go on after this error, but the harness fails the test's call with it.
    #[serde(skip)]
    pub fault: Option<Error>,
}

impl Heard {
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Emitted { name, payload, .. } if name == "plugin_log" => {
                let mut entry = payload.clone();
                if let Some(fields) = entry.as_object_mut() {
                    fields.shift_remove("pluginName");
                }
                self.logs.push(entry);
            }
            Event::Emitted { name, payload, .. } => self
                .events
                .push(json!({ "name": name, "payload": payload })),
            Event::ToolUpdate { tool, update, .. } => {
                self.updates.push(json!({ "tool": tool, "update": update }))
            }
            Event::Warning(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Threw | ErrorKind::TimedOut | ErrorKind::Crashed
                ) =>
            {
                self.fault.get_or_insert_with(|| error.clone());
            }
            _ => {}
        }
    }

    pub fn judge_hook_result(&mut self, plugin: &str, hook: &str, result: &Value) {
        let hook = Hook::named(hook).into_iter();
        for found in hook.flat_map(|hook| hook_result::ignored(hook, result)) {
            self.fail(plugin, fails_in_cline(found.message, found.help, None));
        }
    }

    pub fn fail(&mut self, plugin: &str, error: Error) {
        self.fault.get_or_insert(error.about(plugin));
    }
}

/// The error for something that works in clinch, and fails in Cline.
pub fn fails_in_cline(message: String, help: String, location: Option<Location>) -> Error {
    let place = Failure {
        location,
        ..Default::default()
    };
    Error::from_failure(ErrorKind::Protocol, message, &place).with_help(help)
}
