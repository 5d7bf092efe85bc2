//! Loads a plugin, confined, to see that it can be loaded and what it adds.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{Installer, Result};
use crate::files::real_path;
use crate::permissions::Owner;
use crate::store::transaction::Transaction;
use crate::supervisor::Trial;
use crate::{Error, ErrorKind, Event, Session, SessionOptions};

pub struct Report {
    /// What each of its plugins adds.
    pub plugins: Vec<Value>,
    pub failure: Option<Error>,
    /// What it was refused, and what the system could not enforce.
    pub warnings: Vec<Error>,
}

impl Report {
    /// Whether the failure may be the confinement's doing, and gone once there is a grant.
    pub fn was_refused(&self) -> bool {
        self.warnings
            .iter()
            .any(|warning| warning.kind() == ErrorKind::Denied)
    }
}

impl Installer {
    /// The entries are in `folder`, which is at `destination` or about to be.
    pub(super) async fn try_out(
        &self,
        transaction: &Transaction,
        entries: &[PathBuf],
        folder: &Path,
        destination: &Path,
    ) -> Result<Report> {
        let (workspace, warnings) = (transaction.scratch()?, Arc::new(Mutex::new(Vec::new())));
        let trial = Trial {
            destination: Some(real_path(destination)),
            is_for_install: true,
            ..Trial::new(Owner::of_install(&transaction.root, folder), &workspace)
        };
        let noted = warnings.clone();
        let options = SessionOptions::new(&self.worker_binary)
            .cline_dir(&self.dirs.cline)
            .workspace(&workspace)
            .grant(&self.grants)
            .trial(trial)
            .on_event(move |event| match event {
                Event::Warning(error)
                    if matches!(error.kind(), ErrorKind::Denied | ErrorKind::Unenforced) =>
                {
                    noted.lock().unwrap().push(error)
                }
                _ => {}
            });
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
        let warnings = std::mem::take(&mut *warnings.lock().unwrap());
        Ok(Report {
            plugins: serde_json::from_str(&text).unwrap_or(plugins),
            failure,
            warnings,
        })
    }
}

/// Says what to do about a staged plugin that does not load.
pub fn refusal(error: Error, skipped_scripts: &[String]) -> Error {
    let mut help =
        "it was not installed, because it does not load; --no-check installs it anyway".to_owned();
    if !skipped_scripts.is_empty() {
        help += format!(
            ", and --allow-scripts runs what was skipped: {}",
            skipped_scripts.join(", ")
        )
        .as_str();
    }
    error.with_help(help)
}
