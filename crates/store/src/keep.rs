//! `keep.json`: where `call` and `command` use a resident session without being told to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_base::files::{Replacement, real_path};
use serde::{Deserialize, Serialize};

use crate::record::read_versioned;
use crate::state;

const FORMAT_VERSION: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Keep {
    version: u64,
    #[serde(default)]
    pub everywhere: bool,
    /// Those with a setting of their own, by their real paths.
    #[serde(default)]
    pub workspaces: BTreeMap<PathBuf, bool>,
}

impl Keep {
    pub fn read(cline: &Path) -> Result<Self, Error> {
        let stored = read_versioned(&path(cline), FORMAT_VERSION, "correct or delete it")?;
        Ok(Self {
            version: FORMAT_VERSION,
            ..stored.unwrap_or_default()
        })
    }

    pub fn is_on_in(&self, workspace: &Path) -> bool {
        let own = || self.workspaces.get(&*real_path(workspace)).copied();
        let own = (!self.workspaces.is_empty()).then(own).flatten();
        own.unwrap_or(self.everywhere)
    }

    /// Sets it for one workspace, or else for all that have no setting of their own.
    pub fn store(cline: &Path, workspace: Option<&Path>, is_on: bool) -> Result<(), Error> {
        let _lock = state::lock(cline)?;
        let mut keep = Self::read(cline)?;
        match workspace {
            Some(folder) => _ = keep.workspaces.insert(real_path(folder).into(), is_on),
            None => keep.everywhere = is_on,
        }
        Replacement::json(&path(cline), &keep)?.commit()
    }
}

fn path(cline: &Path) -> PathBuf {
    cline.join("clinch/keep.json")
}
