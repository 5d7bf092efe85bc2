//! Starts, calls, limits and restarts worker processes. Nothing here runs V8.

mod calls;
mod output;
mod process;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;

pub use self::worker::{CallOptions, Worker};
use crate::error::{Origin, Phase};
use crate::event::Listener;
use crate::store::state::State;
use crate::{Error, Event};

/// What all the workers of a session have in common.
pub struct Supervisor {
    pub binary: PathBuf,
    pub workspace: PathBuf,
    pub state: State,
    /// The data in the context of `setup`.
    pub environment: Value,
    /// Replaces every default limit but that of dispose.
    pub timeout: Option<Duration>,
    /// The folder that the plugins are in, and the one that they are about to be moved to.
    pub moving: Option<(PathBuf, PathBuf)>,
    pub listener: Listener,
}

impl Supervisor {
    /// How long a phase may take. `requested` is a tool's own `timeoutMs`.
    fn limit(&self, phase: &Phase, requested: Option<Duration>) -> Duration {
        let seconds = match phase {
            Phase::Dispose => return Duration::from_secs(3),
            Phase::Hook(_) => 10,
            Phase::Load | Phase::Setup => 30,
            _ => 60,
        };
        self.timeout
            .or(requested)
            .unwrap_or(Duration::from_secs(seconds))
    }

    fn cache_folder(&self, entry: &Path) -> Option<PathBuf> {
        let moved = self
            .moving
            .as_ref()
            .and_then(|(from, to)| Some(to.join(entry.strip_prefix(from).ok()?)));
        self.state
            .cache_folder(moved.as_deref().unwrap_or(entry), entry)
    }

    pub fn warn(&self, error: Error) {
        (self.listener)(Event::Warning(error));
    }
}

/// Which plugin a worker runs, for errors and events.
struct Identity {
    entry: PathBuf,
    /// Known once the plugin has loaded.
    name: OnceLock<String>,
}

impl Identity {
    fn new(entry: &Path) -> Self {
        Self {
            entry: entry.to_owned(),
            name: OnceLock::new(),
        }
    }

    fn label(&self) -> String {
        let file = || {
            self.entry
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        self.name.get().cloned().unwrap_or_else(file)
    }

    fn origin(&self, phase: Phase) -> Origin {
        Origin {
            path: self.entry.clone(),
            name: self.name.get().cloned(),
            phase,
        }
    }
}
