//! What a load has read in the plugin's own folder, beyond the code that its fingerprint covers.

use std::path::{Path, PathBuf};

use clinch_base::files::Stamp;
use clinch_base::imports;
use clinch_store::record::RECORD_FILE;

use crate::identity::Identity;

/// Each is looked at before every event and call.
const MAX_FILES: usize = 200;

#[derive(Default)]
pub struct OwnData(Vec<(PathBuf, Stamp)>);

impl OwnData {
    /// The folder of a package that is edited in place. An install changes only by a command. It blocks.
    pub fn folder(plugin: &Identity) -> Option<PathBuf> {
        let folder: &Path = &plugin.owner.path;
        (folder.is_dir() && !folder.join(RECORD_FILE).exists()).then(|| folder.to_owned())
    }

    /// The folder `node_modules` stands for all that it holds, since each installer changes it.
    pub fn of(folder: &Path, used: impl IntoIterator<Item = (PathBuf, Stamp)>) -> Self {
        let modules = folder.join("node_modules");
        let is_data = |(path, _): &(PathBuf, Stamp)| {
            let is_inside = path.starts_with(folder) && path != folder;
            is_inside && !path.starts_with(&modules) && !imports::is_code(path)
        };
        let mut files = Vec::from_iter(used.into_iter().filter(is_data).take(MAX_FILES));
        files.push((modules.clone(), Stamp::of(modules)));
        Self(files)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().map(|(path, _)| path)
    }

    pub fn is_unchanged(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}
