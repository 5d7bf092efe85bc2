//! The name under which a plugin's grants, trust and data are stored.

use std::path::Path;

use clinch_base::files::{RealPath, real_path};
use serde::{Deserialize, Serialize};

/// It comes from where a plugin lies or was fetched from, and never from what it calls itself.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OwnerId(String);

impl OwnerId {
    /// For a loose file, or a package that was not installed.
    pub fn of_path(path: &RealPath) -> Self {
        Self(path.display().to_string())
    }

    /// For an install in the plugin folder `root`. `source` has no version, so that the id is the
    /// same after an update.
    pub fn of_install(root: &Path, source: &str) -> Self {
        Self(format!("{}#{source}", real_path(root).display()))
    }

    /// For a project's file of MCP servers. Links within the project are not followed, or a link
    /// to a trusted project's file would have that file's commands run among this project's scripts.
    pub fn of_project_file(project: &Path, file: &str) -> Self {
        Self(real_path(project).join(file).display().to_string())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}
