//! `permissions.json`: what the user has decided about each plugin. `docs/store.md` has the format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::trust::Trusted;
use super::{Grants, Limits, ServerGrant};
use crate::Error;
use crate::files::Replacement;
use crate::store::record::read_versioned;
use crate::store::state;

const FORMAT_VERSION: u64 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    version: u64,
    /// By [`Owner::key`](super::Owner::key).
    #[serde(default)]
    plugins: BTreeMap<String, Entry>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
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

impl Entry {
    pub fn server(&self, name: &str) -> ServerGrant {
        self.servers.get(name).cloned().unwrap_or_default()
    }
}

impl Ledger {
    pub fn read(cline: &Path) -> Result<Self, Error> {
        let remedy = "correct it, or delete it and grant again";
        Ok(
            read_versioned(&Self::path(cline), FORMAT_VERSION, remedy)?.unwrap_or(Self {
                version: FORMAT_VERSION,
                plugins: BTreeMap::new(),
            }),
        )
    }

    pub fn get(&self, key: &str) -> Entry {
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
    pub fn edit(cline: &Path, key: &str, change: impl FnOnce(&mut Entry)) -> Result<Entry, Error> {
        let _lock = state::lock(cline)?;
        let mut ledger = Self::read(cline)?;
        let mut entry = ledger.get(key);
        change(&mut entry);
        entry.servers.retain(|_, grant| !is_default(grant));
        if entry != ledger.get(key) {
            ledger.plugins.insert(key.to_owned(), entry.clone());
            ledger.plugins.retain(|_, entry| !is_default(entry));
            Replacement::json(&Self::path(cline), &ledger)?.commit()?;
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
