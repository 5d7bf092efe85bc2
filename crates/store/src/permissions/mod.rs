//! `permissions.json`: what the user has decided about each plugin. `docs/reference/store.md` has the format.

mod limits;
mod servers;
mod trusted;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_base::files::Replacement;
use clinch_sandbox::Grants;
use serde::{Deserialize, Serialize};

pub use self::limits::{GuardFailure, Limits, Seconds};
pub use self::servers::{Needs, ServerGrant};
pub use self::trusted::Trusted;
use crate::owner_id::OwnerId;
use crate::record::read_versioned;
use crate::state;

const FORMAT_VERSION: u64 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PermissionStore {
    version: u64,
    #[serde(default)]
    plugins: BTreeMap<OwnerId, PluginPermissions>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PluginPermissions {
    #[serde(skip_serializing_if = "is_default")]
    pub grants: Grants,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Limits,
    #[serde(skip_serializing_if = "is_default")]
    pub trusted: Option<Trusted>,
    /// The grants of the MCP servers that it registers, by their names.
    #[serde(skip_serializing_if = "is_default")]
    pub servers: BTreeMap<String, ServerGrant>,
}

impl PluginPermissions {
    pub fn server(&self, name: &str) -> ServerGrant {
        self.servers.get(name).cloned().unwrap_or_default()
    }
}

impl Default for PermissionStore {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            plugins: BTreeMap::new(),
        }
    }
}

impl PermissionStore {
    pub fn read(cline: &Path) -> Result<Self, Error> {
        let remedy = "correct it, or delete it and grant again";
        Ok(read_versioned(&Self::path(cline), FORMAT_VERSION, remedy)?.unwrap_or_default())
    }

    pub fn get(&self, owner: &OwnerId) -> PluginPermissions {
        self.plugins.get(owner).cloned().unwrap_or_default()
    }

    /// Changes one plugin's entry, under a lock, and returns it. An empty one is not kept.
    pub fn edit(
        cline: &Path,
        owner: &OwnerId,
        change: impl FnOnce(&mut PluginPermissions),
    ) -> Result<PluginPermissions, Error> {
        let _lock = state::lock(cline)?;
        let mut permissions = Self::read(cline)?;
        let mut entry = permissions.get(owner);
        change(&mut entry);
        entry.servers.retain(|_, grant| !is_default(grant));
        if entry != permissions.get(owner) {
            permissions.plugins.insert(owner.clone(), entry.clone());
            permissions.plugins.retain(|_, entry| !is_default(entry));
            Replacement::json(&Self::path(cline), &permissions)?.commit()?;
        }
        Ok(entry)
    }

    pub fn path(cline: &Path) -> PathBuf {
        cline.join("clinch/permissions.json")
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
