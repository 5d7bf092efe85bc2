//! Puts one version of a plugin in place of the others, with its lock entry and its disabled state.

use std::path::PathBuf;

use clinch_base::files::{Replacement, name_of, relative};
use clinch_sandbox::Grants;
use clinch_store::inventory::Installed;
use clinch_store::owner::Owner;
use clinch_store::permissions::PermissionStore;
use clinch_store::settings::Settings;
use clinch_store::transaction::{Swap, Transaction};
use clinch_store::{settings, state};
use serde_json::Value;

use crate::commit::disabled;
use crate::commit::lock_file::next_lock;
use crate::installer::Installer;
use crate::request::PermissionRequest;
use crate::result::Result;
use crate::servers::ServerReport;
use crate::stage::SkippedScript;
use crate::stage::prepare::Staged;

/// What a finished install did.
pub struct InstallReport {
    pub installed: Installed,
    pub guessed_entries: bool,
    pub skipped_scripts: Vec<SkippedScript>,
    /// The load check's description of each plugin. It is empty if the check was skipped.
    pub plugins: Vec<Value>,
    pub requested: Grants,
    /// The requested permissions that the user granted during this install.
    pub granted: Grants,
    pub servers: ServerReport,
}

impl Installer {
    pub(crate) async fn put_in_place(
        &self,
        transaction: &Transaction,
        staged: Staged,
        replaced: &[&Installed],
    ) -> Result<InstallReport> {
        let lock = next_lock(&transaction.root, replaced, Some(&staged.record.plugin))?;
        let installed = self.swap_staged(transaction, &staged, replaced, lock)?;
        Ok(InstallReport {
            servers: self.sync_servers(&installed).await,
            installed,
            guessed_entries: staged.guessed_entries,
            skipped_scripts: staged.skipped_scripts,
            plugins: staged.plugins,
            requested: staged.requested,
            granted: staged.granted.grants,
        })
    }

    pub(crate) fn swap_staged(
        &self,
        transaction: &Transaction,
        staged: &Staged,
        replaced: &[&Installed],
        lock: Option<Replacement>,
    ) -> Result<Installed> {
        // Installing the same version again keeps the one before it available for a rollback.
        let differs = |old: &&Installed| {
            old.record
                .as_ref()
                .is_none_or(|record| record.plugin != staged.record.plugin)
        };
        let swap = Swap {
            tree: &staged.tree,
            to: &staged.destination,
            replaced,
            remember: replaced.iter().any(differs),
        };
        self.swap(transaction, swap, lock, &staged.granted)
    }

    /// A disabled plugin stays disabled at every moment: its new paths are added to the settings
    /// before the swap, and the old ones removed after it.
    #[tracing::instrument(name = "commit", level = "debug", skip_all)]
    pub(crate) fn swap(
        &self,
        transaction: &Transaction,
        swap: Swap<'_>,
        lock: Option<Replacement>,
        granted: &PermissionRequest,
    ) -> Result<Installed> {
        let Swap {
            tree, to, replaced, ..
        } = swap;
        // A damaged permissions file must be found before anything is changed.
        PermissionStore::read(&self.dirs.cline)?;
        if transaction.root.project.is_some() {
            // So must a Cline folder that cannot be written, where the plugin's trust is to be
            // kept.
            drop(state::lock(&self.dirs.cline)?);
        }
        let owners: Vec<_> = replaced
            .iter()
            .map(|old| Owner::of_install(&old.root, &old.path))
            .collect();
        let file = &self.dirs.global_settings;
        let before = Settings::read(file)?;
        let stored = replaced
            .iter()
            .flat_map(|it| disabled::listed_paths(it, &before));
        let off: Vec<_> = stored.collect();
        let mut old = replaced.iter().flat_map(|it| disabled::paths_of(it));
        let was_all_off = !off.is_empty() && old.all(|path| before.disables(&path));
        let stays_off = |entry: &PathBuf| {
            was_all_off || off.iter().any(|other| name_of(other) == name_of(entry))
        };
        let new = Installed::read(&transaction.root, tree)
            .entries
            .into_iter()
            .filter(stays_off);
        let new: Vec<_> = new.map(|entry| to.join(relative(tree, &entry))).collect();

        settings::set_disabled(file, &new, &[])?;
        transaction.commit(swap)?;
        lock.map_or(Ok(()), Replacement::commit)?;
        settings::set_disabled(file, &new, &off)?;
        let installed = Installed::read(&transaction.root, to);
        self.transfer_permissions(&installed, &owners, granted)?;
        Ok(installed)
    }
}
