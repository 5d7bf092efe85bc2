//! Loads a plugin, to see that it can be loaded and what it adds.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Installer, Result};
use crate::{Error, Session, SessionOptions};

impl Installer {
    /// Describes each entry's plugin. `workspace` is an empty folder, so that no project is touched.
    pub(super) async fn describe(
        &self,
        entries: &[PathBuf],
        workspace: &Path,
    ) -> Result<Vec<Value>> {
        let options = SessionOptions::new(&self.worker_binary)
            .cline_dir(&self.dirs.cline)
            .workspace(workspace);
        let options = entries
            .iter()
            .fold(options.without_cache(), SessionOptions::plugin);
        let session = Session::start(options).await?;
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

    pub(super) async fn load_check(
        &self,
        entries: &[PathBuf],
        workspace: &Path,
        package: &Path,
        skipped: &[String],
    ) -> Result<Vec<Value>> {
        self.status("Loading the plugin".to_owned());
        self.describe(entries, workspace)
            .await
            .map_err(|error: Error| {
                let mut help =
                    "it was not installed, because it does not load; --no-check installs it anyway"
                        .to_owned();
                if !skipped.is_empty() {
                    help += format!(
                        ", and --allow-scripts runs what was skipped: {}",
                        skipped.join(", ")
                    )
                    .as_str();
                }
                error.relative_to(package).with_help(help)
            })
    }
}
