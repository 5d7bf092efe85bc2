//! Tells whether a file has changed, without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// It changes when the file is written, replaced, made or removed.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(Option<(u64, u64, i64, i64)>);

impl Stamp {
    pub fn of(path: impl AsRef<Path>) -> Self {
        let metadata = path.as_ref().metadata().ok();
        Self(metadata.map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec())))
    }
}
