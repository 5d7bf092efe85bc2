//! Loads a plugin, to see that it can be loaded and what it adds.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Installer, Result};
use crate::{Error, Session, SessionOptions};

impl Installer {
    /// Describes each entry's plugin. `workspace` is an empty folder, so that no project is touched.
    /// `moving` is the staged tree that the entries are in, and its destination.
    pub(super) async fn describe(
        &self,
        entries: &[PathBuf],
        workspace: &Path,
        moving: Option<(PathBuf, PathBuf)>,
    ) -> Result<Vec<Value>> {
        let mut options = SessionOptions::new(&self.worker_binary)
            .cline_dir(&self.dirs.cline)
            .workspace(workspace);
        if let Some((from, to)) = moving {
            options = options.moving(from, to);
        }
        let session = Session::start(entries.iter().fold(options, SessionOptions::plugin)).await?;
        let mut plugins = Vec::new();
        for plugin in session.plugins() {
            plugins.push(plugin.describe(|_| {}).await);
        }
        // It has loaded; its `setup` waits for another provider or model.
        plugins.extend(
            session
                .not_targeted()
                .iter()
                .map(|(_, manifest)| json!({ "name": manifest.name })),
        );
        let failure = session.failures().first().cloned();
        session.close().await;

        // A plugin may put the workspace in its descriptions, and this one is gone in a moment.
        let text = json!(plugins)
            .to_string()
            .replace(&*workspace.to_string_lossy(), "<workspace>");
        failure.map_or(Ok(serde_json::from_str(&text).unwrap_or(plugins)), Err)
    }
}

/// Says what to do about a staged plugin that does not load.
pub fn refusal(error: Error, package: &Path, skipped_scripts: &[String]) -> Error {
    let mut help =
        "it was not installed, because it does not load; --no-check installs it anyway".to_owned();
    if !skipped_scripts.is_empty() {
        help += format!(
            ", and --allow-scripts runs what was skipped: {}",
            skipped_scripts.join(", ")
        )
        .as_str();
    }
    error.relative_to(package).with_help(help)
}
