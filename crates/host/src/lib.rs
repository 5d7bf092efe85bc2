//! Starts, calls, limits and restarts worker processes. Nothing here runs V8.

mod access_log;
mod calls;
mod identity;
pub mod launch;
mod link;
mod messages;
mod output;
mod probe;
mod process;
mod rate_limit;
mod worker;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use clinch_base::event::Listener;
use clinch_base::files::real_path;
use clinch_base::{Error, Event};
use clinch_sandbox::plan::Inspector;
use clinch_sandbox::{Grants, Sandbox};
use clinch_store::inventory::Root;
use clinch_store::owner::Owner;
use clinch_store::permissions::{Limits, PermissionStore};
use clinch_store::state::State;
use serde_json::Value;

pub use self::access_log::{AccessLog, ObservedAccess, Observer};
pub use self::calls::OnUpdate;
pub use self::identity::Identity;
pub use self::link::CallOptions;
pub use self::probe::Probe;
pub use self::worker::Worker;

/// What all the workers of a session have in common.
pub struct Supervisor {
    pub binary: PathBuf,
    pub workspace: PathBuf,
    pub roots: Vec<Root>,
    pub state: State,
    /// The data in the context of `setup`.
    pub environment: Value,
    pub sandbox: Sandbox,
    pub permissions: PermissionStore,
    /// For every plugin, besides its own.
    pub grants: Grants,
    /// For every plugin, in place of its own.
    pub limits: Limits,
    pub trial: Option<Trial>,
    /// Whether a project's plugins run only as they were trusted. Naming plugins is consent enough.
    pub requires_trust: bool,
    pub listener: Listener,
    pub observer: Option<Observer>,
    pub is_audited: bool,
    pub access_log: AccessLog,
    pub debugging: Option<Debugging>,
}

/// A session that only checks or tests a plugin. It has a home of its own and no project, and
/// stored grants do not apply.
#[derive(Clone)]
pub struct Trial {
    pub owner: Owner,
    /// The real path of a folder that plugins may write, which holds the workspace.
    pub scratch: PathBuf,
    /// Where the owner's folder is to be when the caches that the trial fills are used. Without
    /// it, nothing is cached.
    pub destination: Option<PathBuf>,
    pub variables: BTreeMap<String, String>,
    /// The plugin is about to be installed, so a refusal is one that a stored grant would lift then.
    pub is_for_install: bool,
}

impl Trial {
    pub fn new(owner: Owner, scratch: &Path) -> Self {
        Self {
            owner,
            scratch: real_path(scratch),
            destination: None,
            variables: BTreeMap::new(),
            is_for_install: false,
        }
    }
}

#[derive(Clone)]
pub struct Debugging {
    pub inspector: Inspector,
    /// Told a plugin's label, and the URL at which its worker is listening.
    pub announce: fn(&str, &str),
}

impl Supervisor {
    pub fn identify(&self, entry: &Path) -> Identity {
        let owner = match &self.trial {
            Some(trial) => trial.owner.clone(),
            None => Owner::of(entry, &self.roots),
        };
        let stored = self.permissions.get(&owner.key);
        let own = stored.grants.iter().filter(|_| self.trial.is_none());
        Identity {
            entry: entry.to_owned(),
            name: OnceLock::new(),
            grants: own.chain(self.grants.iter()).cloned().collect(),
            limits: self.limits.or(stored.limits),
            owner: Arc::new(owner),
        }
    }

    pub fn warn(&self, error: Error) {
        (self.listener)(Event::Warning(error));
    }
}
