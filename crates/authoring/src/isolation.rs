//! Runs plugins apart from the user's store, settings and stored grants.

use std::path::Path;

use clinch_base::Error;
use clinch_base::files::{At, temporary_folder};
use clinch_host::{Check, HostConfig};
use clinch_sandbox::Grants;
use clinch_store::owner::Owner;
use tempfile::TempDir;

/// What the checks of one `plugin validate` or `plugin test` share.
pub struct Isolation {
    /// The binary, and the grants and limits for this run.
    config: HostConfig,
    /// Holds the scratch folders, and the store that stands in for the user's.
    folder: TempDir,
}

impl Isolation {
    pub fn new(config: HostConfig) -> Result<Self, Error> {
        Ok(Self {
            config,
            folder: temporary_folder()?,
        })
    }

    pub(crate) fn grants(&self) -> &Grants {
        &self.config.grants
    }

    pub(crate) fn config(&self, workspace: &Path, session_id: Option<&str>) -> HostConfig {
        HostConfig {
            workspace: workspace.to_owned(),
            session_id: session_id.map(str::to_owned),
            ..self.config.clone()
        }
    }

    /// A check of one plugin, and its scratch folder, which is removed when dropped.
    pub(crate) fn check(&self, owner: Owner, prefix: &str) -> Result<(Check, TempDir), Error> {
        let parent = self.folder.path();
        let scratch = TempDir::with_prefix_in(prefix, parent).at(parent)?;
        let check = Check {
            store: Some(parent.join("cline")),
            ..Check::new(owner, scratch.path())
        };
        Ok((check, scratch))
    }
}
