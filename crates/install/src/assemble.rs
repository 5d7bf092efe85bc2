//! Builds an install in a temporary folder, to be checked or tested and then thrown away.

use std::path::PathBuf;

use clinch_base::files::{real_path, temporary_folder};
use clinch_store::inventory::Root;
use clinch_store::transaction::Transaction;
use tempfile::TempDir;

use super::{Installer, Result, SkippedScript, Source};

/// An install that is deleted when this is dropped. Its paths have no links in them.
pub struct Assembly {
    pub name: String,
    /// The folder that holds the whole install.
    pub tree: PathBuf,
    /// The plugin's own folder, with its production dependencies in or above it.
    pub package: PathBuf,
    /// The plugin's file, if it is a single file and not a package.
    pub loose_file: Option<PathBuf>,
    pub supplied: Vec<&'static str>,
    pub skipped_scripts: Vec<SkippedScript>,
    _transaction: Transaction,
    _folder: TempDir,
}

impl Installer {
    pub async fn assemble(&self, source: &Source) -> Result<Assembly> {
        let folder = temporary_folder()?;
        let root = Root {
            path: real_path(folder.path()).into(),
            project: None,
        };
        let transaction = self.begin(&root)?;
        let prepared = self.prepare(&transaction, source, None).await?;
        let scripts = prepared.build.run(&prepared.locked.graph).await?;
        Ok(Assembly {
            name: prepared.locked.name,
            tree: prepared.tree,
            package: prepared.build.plugin.path,
            loose_file: prepared.loose_file,
            supplied: prepared.supplied,
            skipped_scripts: scripts.skipped,
            _transaction: transaction,
            _folder: folder,
        })
    }
}
