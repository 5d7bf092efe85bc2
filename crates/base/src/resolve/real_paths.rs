//! Remembers where paths really lead. `realpath` makes a system call for each name in a path, and
//! loading a tree of dependencies asks about thousands of long ones.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use node_resolver::cache::NodeResolutionCache;
use sys_traits::FileType;

/// Only what exists is remembered, since a plugin may make a file and then import it.
#[derive(Debug, Default)]
pub struct RealPaths(Mutex<HashMap<OsString, PathBuf>>);

impl RealPaths {
    pub fn of(&self, path: &Path) -> io::Result<PathBuf> {
        if let Some(real) = self.0.lock().unwrap().get(path.as_os_str()) {
            return Ok(real.clone());
        }
        let real = match (
            path.parent().filter(|_| path.is_absolute()),
            path.file_name(),
        ) {
            (Some(folder), Some(name)) if !path.symlink_metadata()?.is_symlink() => {
                self.of(folder)?.join(name)
            }
            _ => path.canonicalize()?,
        };
        self.0.lock().unwrap().insert(path.into(), real.clone());
        Ok(real)
    }
}

impl NodeResolutionCache for RealPaths {
    fn get_canonicalized(&self, path: &Path) -> Option<io::Result<PathBuf>> {
        Some(self.of(path))
    }

    fn set_canonicalized(&self, _: PathBuf, _: &io::Result<PathBuf>) {}

    fn get_file_type(&self, _: &Path) -> Option<Option<FileType>> {
        None
    }

    fn set_file_type(&self, _: PathBuf, _: Option<FileType>) {}
}
