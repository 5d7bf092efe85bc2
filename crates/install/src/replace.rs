//! Puts one version of a plugin in place of the others, with its lock entry and its disabled state.

use std::path::PathBuf;

use clinch_base::files::{Replacement, name_of, relative};
use clinch_store::inventory::{Installed, Root};
use clinch_store::owner::Owner;
use clinch_store::permissions::PermissionStore;
use clinch_store::record::{LockFile, Locked};
use clinch_store::settings::Settings;
use clinch_store::transaction::{Swap, Transaction};
use clinch_store::{settings, state};

use super::source::Source;
use super::{Installer, Outcome, Request, Result, Staged, base_of, provenance, switches};

pub fn source_of(locked: &Locked, root: &Root) -> Result<Source> {
    Source::parse(&locked.source, None, base_of(root))
}

pub fn identity_of(locked: &Locked, root: &Root) -> Option<String> {
    source_of(locked, root).ok()?.identity(Some(locked))
}

/// Finds the installs that are some version of `source`. A tarball or a tree URL can be matched
/// only once it has been `fetched`.
pub fn same_source<'a>(
    present: &'a [Installed],
    source: &Source,
    fetched: Option<&Locked>,
) -> Vec<&'a Installed> {
    let identity = source.identity(fetched);
    let is_same = |plugin: &&Installed| {
        let installed = || match &plugin.record {
            Some(record) => identity_of(&record.plugin, &plugin.root),
            None => Source::parse(&provenance(plugin).source?, None, &plugin.path)
                .ok()?
                .identity(None),
        };
        plugin.has_hash(&source.hash()) || identity.is_some() && installed() == identity
    };
    present
        .iter()
        .filter(|plugin| !plugin.is_hand_placed)
        .filter(is_same)
        .collect()
}

/// Like [`same_source`], but also finds installs that export a plugin of the same name, since only
/// one of the two could ever load.
pub fn same_plugin<'a>(present: &'a [Installed], staged: &Staged) -> Vec<&'a Installed> {
    let mut same = same_source(present, &staged.source, Some(&staged.record.plugin));
    for plugin in present {
        let mut names = plugin
            .record
            .iter()
            .flat_map(|record| &record.exported_names);
        let clashes = names.any(|name| staged.record.exported_names.contains(name));
        if clashes && !plugin.is_hand_placed && !same.iter().any(|other| other.path == plugin.path)
        {
            same.push(plugin);
        }
    }
    same
}

/// Prepares the project's lock file with `removed` taken out and `added` put in. Returns `None`
/// outside a project.
pub fn next_lock(
    root: &Root,
    removed: &[&Installed],
    added: Option<&Locked>,
) -> Result<Option<Replacement>> {
    let Some(project) = &root.project else {
        return Ok(None);
    };
    let existing = LockFile::read(project)?;
    if existing.is_none() && added.is_none() {
        return Ok(None);
    }
    let recorded = removed
        .iter()
        .filter_map(|plugin| Some(&plugin.record.as_ref()?.plugin));
    let outdated: Vec<_> = recorded
        .chain(added)
        .filter_map(|locked| identity_of(locked, root))
        .collect();
    let is_removed = |locked: &Locked| {
        let hash = source_of(locked, root).map(|source| source.hash());
        identity_of(locked, root).is_some_and(|identity| outdated.contains(&identity))
            || hash.is_ok_and(|hash| removed.iter().any(|plugin| plugin.has_hash(&hash)))
    };
    let mut lock = existing.unwrap_or_default();
    lock.plugins.retain(|locked| !is_removed(locked));
    lock.plugins.extend(added.cloned());
    lock.prepare(project).map(Some)
}

impl Installer {
    pub(super) async fn put_in_place(
        &self,
        transaction: &Transaction,
        staged: Staged,
        replaced: &[&Installed],
    ) -> Result<Outcome> {
        let lock = next_lock(&transaction.root, replaced, Some(&staged.record.plugin))?;
        let installed = self.swap_staged(transaction, &staged, replaced, lock)?;
        Ok(Outcome {
            servers: self.sync_servers(&installed).await,
            installed,
            guessed_entries: staged.guessed_entries,
            skipped_scripts: staged.skipped_scripts,
            plugins: staged.plugins,
            requested: staged.requested,
            granted: staged.granted.grants,
        })
    }

    pub(super) fn swap_staged(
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
    pub(super) fn swap(
        &self,
        transaction: &Transaction,
        swap: Swap<'_>,
        lock: Option<Replacement>,
        granted: &Request,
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
        let stored = replaced.iter().flat_map(|it| switches::stored(it, &before));
        let off: Vec<_> = stored.collect();
        let mut old = replaced.iter().flat_map(|it| switches::current(it));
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
        self.settle(&installed, &owners, granted)?;
        Ok(installed)
    }
}
