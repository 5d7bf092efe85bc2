//! Uninstall, enable, disable and rollback. None of them fetches anything.

use clinch_base::Error;
use clinch_base::files::Replacement;
use clinch_store::inventory::Installed;
use clinch_store::record::{LockFile, Record};
use clinch_store::settings::Settings;
use clinch_store::transaction::{Swap, Transaction};
use clinch_store::{inventory, settings};

use super::replace::{next_lock, source_of};
use super::{Installer, Request, Result, consent, failure, redact, switches};

impl Installer {
    /// Finds the one plugin that goes by `name`.
    pub fn find(&self, name: &str) -> Result<Installed> {
        let all = self.list();
        let mut in_project = all.clone();
        in_project.retain(|plugin| self.prefers_project && plugin.root.project.is_some());
        let found = inventory::find(&in_project, name).or_else(|_| inventory::find(&all, name));
        let found = found.map_err(|error| Error::new(error.kind(), redact(&error.to_string())))?;
        if let [plugin] = found.as_slice() {
            return Ok((*plugin).clone());
        }
        let paths: Vec<_> = found
            .iter()
            .map(|plugin| plugin.path.display().to_string())
            .collect();
        Err(failure(format!(
            "{name:?} names several plugins; pick the project's with --cwd, or give one of these paths:\n{}",
            paths.join("\n")
        )))
    }

    pub fn uninstall(&self, name: &str) -> Result<Installed> {
        let (transaction, plugin) = match self.find(name).err().and_then(|_| self.only_locked(name))
        {
            Some(plugin) => (self.begin(&plugin.root)?, plugin),
            None => self.lock_install(name, "delete it yourself, or disable it")?,
        };
        self.remove(&transaction, &plugin)?;
        Ok(plugin)
    }

    /// Finds a plugin that the project's lock file lists and its folder lacks, as in a fresh clone.
    fn only_locked(&self, name: &str) -> Option<Installed> {
        let root = self.project_root()?;
        let mut plugins = LockFile::read(&self.workspace).ok()??.plugins.into_iter();
        let locked = plugins.find(|locked| locked.name == name)?;
        let folder = source_of(&locked, &root).ok()?.folder(name);
        let path = root.installs().join(folder);
        (!path.exists()).then(|| Installed {
            name: name.to_owned(),
            record: Some(Record::new(locked)),
            ..Installed::read(&root, &path)
        })
    }

    pub async fn set_enabled(&self, name: &str, is_enabled: bool) -> Result<Installed> {
        let plugin = self.find(name)?;
        let file = &self.dirs.global_settings;
        if is_enabled {
            let paths = switches::stored(&plugin, &Settings::read(file)?);
            settings::set_disabled(file, &[], &paths)?;
            self.sync_servers(&plugin).await;
        } else {
            settings::set_disabled(file, &switches::current(&plugin), &[])?;
            self.switch_servers(&plugin);
        }
        Ok(plugin)
    }

    /// Exchanges an install with the version that it replaced.
    pub async fn rollback(&self, name: &str) -> Result<Installed> {
        let (transaction, current) =
            self.lock_install(name, "there is no earlier version of it")?;
        let previous = transaction.previous(&current.path).ok_or_else(|| {
            failure(format!(
                "{:?} has not replaced another version, so there is none to go back to",
                current.name
            ))
        })?;
        let record = Record::read(&previous.tree).ok().flatten();
        let lock = next_lock(
            &transaction.root,
            &[&current],
            record.as_ref().map(|record| &record.plugin),
        )?;
        let swap = Swap {
            tree: &previous.tree,
            to: &previous.origin,
            replaced: &[&current],
            remember: true,
        };
        let restored = self.swap(&transaction, swap, lock, &Request::default())?;
        self.sync_servers(&restored).await;
        Ok(restored)
    }

    fn remove(&self, transaction: &Transaction, plugin: &Installed) -> Result<()> {
        // The settings are read first, so that damage there is found before anything is removed.
        let paths = switches::stored(plugin, &Settings::read(&self.dirs.global_settings)?);
        let lock = next_lock(&transaction.root, &[plugin], None)?;
        consent::forget(&self.dirs.cline, plugin)?;
        self.remove_servers(&plugin.path);
        transaction.uninstall(&plugin.path)?;
        lock.map_or(Ok(()), Replacement::commit)?;
        settings::set_disabled(&self.dirs.global_settings, &[], &paths)
    }

    /// Finds an install and takes its folder's lock. It is found again under the lock, since
    /// another process may have replaced it meanwhile.
    pub(super) fn lock_install(
        &self,
        name: &str,
        if_hand_placed: &str,
    ) -> Result<(Transaction, Installed)> {
        let plugin = self.find(name)?;
        if plugin.is_hand_placed {
            return Err(failure(format!(
                "{} was put there by hand, not installed; {if_hand_placed}",
                plugin.path.display()
            )));
        }
        let before = plugin.root.plugins();
        let transaction = self.begin(&plugin.root)?;
        // Taking the lock finishes a change that was cut short, which may move it to another folder.
        let is_successor = |other: &Installed| {
            other.name == plugin.name && before.iter().all(|earlier| earlier.path != other.path)
        };
        let found = self.find(name).or_else(|error| {
            plugin
                .root
                .plugins()
                .into_iter()
                .find(is_successor)
                .ok_or(error)
        })?;
        if found.root != plugin.root || found.is_hand_placed {
            return Err(failure(format!(
                "{name:?} was changed by another process; try again"
            )));
        }
        Ok((transaction, found))
    }
}
