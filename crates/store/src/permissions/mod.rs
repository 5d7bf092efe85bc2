//! `permissions.json`: what the user has decided about each plugin. `docs/reference/store.md` has the format.

mod limits;
mod servers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_base::files::Replacement;
use clinch_sandbox::Grants;
use serde::{Deserialize, Serialize};

pub use self::limits::{Guard, Limits, Seconds};
pub use self::servers::{Needs, ServerGrant};
use crate::record::read_versioned;
use crate::state;
use crate::trust::Trusted;

const FORMAT_VERSION: u64 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PermissionStore {
    version: u64,
    /// By [`Owner::key`](crate::owner::Owner::key).
    #[serde(default)]
    plugins: BTreeMap<String, PluginPermissions>,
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
    /// For the MCP servers that it registers, by their names.
    #[serde(skip_serializing_if = "is_default")]
    pub servers: BTreeMap<String, ServerGrant>,
}

impl PluginPermissions {
    pub fn server(&self, name: &str) -> ServerGrant {
        self.servers.get(name).cloned().unwrap_or_default()
    }
}

impl PermissionStore {
    pub fn read(cline: &Path) -> Result<Self, Error> {
        let remedy = "correct it, or delete it and grant again";
        Ok(
            read_versioned(&Self::path(cline), FORMAT_VERSION, remedy)?.unwrap_or(Self {
                version: FORMAT_VERSION,
                plugins: BTreeMap::new(),
            }),
        )
    }

    pub fn get(&self, key: &str) -> PluginPermissions {
        self.plugins.get(key).cloned().unwrap_or_default()
    }

    /// Adds grants to this copy alone.
    pub fn lend(&mut self, key: &str, grants: &Grants) {
        self.plugins
            .entry(key.to_owned())
            .or_default()
            .grants
            .extend(grants.iter().cloned());
    }

    /// Changes one plugin's entry, under a lock, and returns it. An empty one is not kept.
    pub fn edit(
        cline: &Path,
        key: &str,
        change: impl FnOnce(&mut PluginPermissions),
    ) -> Result<PluginPermissions, Error> {
        let _lock = state::lock(cline)?;
        let mut permissions = Self::read(cline)?;
        let mut entry = permissions.get(key);
        change(&mut entry);
        entry.servers.retain(|_, grant| !is_default(grant));
        if entry != permissions.get(key) {
            permissions.plugins.insert(key.to_owned(), entry.clone());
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
