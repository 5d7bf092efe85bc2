//! Starts, calls, limits and restarts worker processes. Nothing here runs V8.

mod allowance;
mod backoff;
mod calls;
mod identity;
pub mod launch;
mod messages;
mod output;
mod process;
mod witness;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

pub use self::identity::Identity;
pub use self::witness::{Observer, Sighting, Witness};
pub use self::worker::{CallOptions, Worker};
use crate::event::Listener;
use crate::permissions::{Grants, Ledger, Limits, Owner, Sandbox};
use crate::store::inventory::Root;
use crate::store::state::State;
use crate::{Error, Event};

/// What all the workers of a session have in common.
pub struct Supervisor {
    pub binary: PathBuf,
    pub workspace: PathBuf,
    pub roots: Vec<Root>,
    pub state: State,
    /// The data in the context of `setup`.
    pub environment: Value,
    pub sandbox: Sandbox,
    pub ledger: Ledger,
    /// For every plugin, besides its own.
    pub grants: Grants,
    /// For every plugin, in place of its own.
    pub limits: Limits,
    pub trial: Option<Trial>,
    pub listener: Listener,
    pub observer: Option<Observer>,
    pub is_audited: bool,
    pub witness: Witness,
}

/// A session that only finds out whether an install loads. It has a home of its own, its workspace
/// is an empty folder, and stored grants do not apply.
#[derive(Clone)]
pub struct Trial {
    pub root: Root,
    /// The install's real path now, which may be in staging.
    pub folder: PathBuf,
    /// Its real path once it is in place, where the caches that the trial fills are to serve it.
    pub destination: PathBuf,
}

impl Supervisor {
    pub fn identify(&self, entry: &Path) -> Identity {
        let owner = match &self.trial {
            Some(trial) => Owner::of_install(&trial.root, &trial.folder),
            None => Owner::of(entry, &self.roots),
        };
        let stored = self.ledger.get(&owner.key);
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
