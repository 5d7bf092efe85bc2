//! What a process's confinement is tied to. Landlock allows the files that were there at the start,
//! and not their paths, so a process loses what is replaced, and only a new one gets it back.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::Policy;
use crate::policy::is_within;

#[derive(Default)]
pub struct Footing {
    temporary: Option<PathBuf>,
    /// Each path, and the inode that it had.
    places: Vec<(PathBuf, Option<u64>)>,
}

impl Footing {
    pub(crate) fn of(policy: &Policy, temporary: Option<PathBuf>) -> Self {
        let granted = policy.grants.paths();
        let granted = granted.filter(|path| !is_within(path, &policy.workspace));
        let package = policy.own.as_deref().filter(|own| own.is_dir());
        let places = granted.chain(package).chain(temporary.as_deref());
        let place = |path: &Path| (path.to_owned(), path.metadata().ok().map(|it| it.ino()));
        Self {
            places: places.map(place).collect(),
            temporary,
        }
    }

    /// Whether the process still has all that it was given. A broker follows a replaced file.
    pub fn is_intact(&self, has_broker: bool) -> bool {
        let is_lost =
            |now: Metadata, inode| Some(now.ino()) != inode && (now.is_dir() || !has_broker);
        self.places
            .iter()
            .all(|(path, inode)| match path.metadata() {
                Ok(now) => !is_lost(now, *inode),
                Err(_) => self.temporary.as_ref() != Some(path),
            })
    }
}
