//! `plugin uninstall`.

use clinch_base::files::Replacement;
use clinch_store::inventory::Installed;
use clinch_store::record::{LockFile, Record};
use clinch_store::settings::{self, Settings};
use clinch_store::transaction::Transaction;

use crate::commit::lock_file::next_lock;
use crate::commit::matching::source_of;
use crate::commit::{disabled, permissions};
use crate::installer::Installer;
use crate::result::Result;

impl Installer {
    pub fn uninstall(&self, name: &str) -> Result<Installed> {
        let (transaction, plugin) = match self
            .find(name)
            .err()
            .and_then(|_| self.find_only_in_lock(name))
        {
            Some(plugin) => (self.begin(&plugin.root)?, plugin),
            None => self.lock_install(name, "delete it yourself, or disable it")?,
        };
        self.remove(&transaction, &plugin)?;
        Ok(plugin)
    }

    /// Finds a plugin that the project's lock file lists and its folder lacks, as in a fresh clone.
    fn find_only_in_lock(&self, name: &str) -> Option<Installed> {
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

    fn remove(&self, transaction: &Transaction, plugin: &Installed) -> Result<()> {
        // The settings are read first, so that damage there is found before anything is removed.
        let paths = disabled::listed_paths(plugin, &Settings::read(&self.dirs.global_settings)?);
        let lock = next_lock(&transaction.root, &[plugin], None)?;
        permissions::forget(&self.dirs.cline, plugin)?;
        self.remove_servers(&plugin.path);
        transaction.uninstall(&plugin.path)?;
        lock.map_or(Ok(()), Replacement::commit)?;
        settings::set_disabled(&self.dirs.global_settings, &[], &paths)
    }
}
