//! Which plugin a worker runs, and on what terms.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use clinch_base::error::{Origin, Phase};
use clinch_base::footprint::Watch;
use clinch_sandbox::log::Writer;
use clinch_sandbox::{Grants, Withdrawn};
use clinch_store::owner::Owner;
use clinch_store::permissions::{Limits, PermissionStore};

#[derive(Clone)]
pub struct Identity {
    pub entry: PathBuf,
    /// The name that the plugin exports, once it has been imported.
    pub name: OnceLock<String>,
    pub owner: Arc<Owner>,
    /// Its stored grants, and those for this run.
    pub grants: Grants,
    /// The defaults that the user or its project has taken away.
    pub without: Withdrawn,
    pub limits: Limits,
    /// What its worker notes of the load.
    pub(crate) watch: Option<Watch>,
    pub(crate) log: OnceLock<Option<Arc<Writer>>>,
    /// What these terms were read from.
    pub(crate) permissions: Arc<PermissionStore>,
}

impl Identity {
    /// What to call it: its name, or its file's until that is known.
    pub fn label(&self) -> String {
        let file = || {
            self.entry
                .file_name()
                .map(Path::new)
                .unwrap_or(&self.entry)
                .display()
                .to_string()
        };
        self.name.get().cloned().unwrap_or_else(file)
    }

    pub fn origin(&self, phase: Phase) -> Origin {
        Origin {
            path: self.entry.clone(),
            name: self.name.get().cloned(),
            phase,
        }
    }
}
