//! The folder of one host's temporary files. Detached jobs go on using it after the host has gone,
//! so the host and its keepers each hold a lock on it, and the last to leave removes it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub struct ScratchFolder {
    path: PathBuf,
    lock: File,
}

impl ScratchFolder {
    pub fn create() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix("clinch-")
            .permissions(PermissionsExt::from_mode(0o700));
        Self::join(&builder.tempdir()?.keep().canonicalize()?)
    }

    pub fn join(path: &Path) -> io::Result<Self> {
        let lock = File::open(path)?;
        let _ = lock.lock_shared();
        let path = path.to_owned();
        Ok(Self { path, lock })
    }

    /// Whether it is still there. Programs that clean `/tmp` do not all heed the lock.
    pub fn exists(&self) -> bool {
        let (now, own) = (self.path.symlink_metadata(), self.lock.metadata());
        now.is_ok_and(|now| own.is_ok_and(|own| now.ino() == own.ino()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        let _ = self.lock.unlock();
        if self.lock.try_lock().is_ok() && self.exists() {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}
