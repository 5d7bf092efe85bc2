//! Makes the edits in one folder take turns, across processes too. The lock is on the folder
//! itself, because an edit replaces the file, and a lock file would litter the workspace.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clinch_base::files::Replacement;
use tokio_util::sync::CancellationToken;

use super::batch::TIME_LIMIT;

const RETRY_INTERVAL: Duration = Duration::from_millis(2);

pub struct FolderLock {
    _folder: File,
}

impl FolderLock {
    /// Waits for the lock, and clears what a killed edit has left in the folder. Returns `None` for
    /// a folder that cannot be locked, such as one on NFS.
    pub fn acquire(path: &Path, cancelled: &CancellationToken) -> io::Result<Option<Self>> {
        let Ok(folder) = File::open(path.join(".")) else {
            return Ok(None);
        };
        // Any program that can read the folder can hold its lock, so the wait has a limit.
        let deadline = Instant::now() + TIME_LIMIT;
        loop {
            if cancelled.is_cancelled() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            match folder.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(_)) => return Ok(None),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(RETRY_INTERVAL),
                Err(TryLockError::WouldBlock) => {
                    let cause = "another program keeps this folder locked; stop it and try again";
                    return Err(io::Error::other(cause));
                }
            }
        }
        Replacement::clear_leftovers_in(path);
        Ok(Some(Self { _folder: folder }))
    }
}
