//! Makes the edits in one folder take turns, across processes too. The lock is on the folder
//! itself, because an edit replaces the file, and a lock file would litter the workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clinch_base::files::{Replacement, lock_by};
use tokio_util::sync::CancellationToken;

use super::batch::TIME_LIMIT;
use super::paths::error_in;

/// Each lock takes a descriptor. So an edit of more folders than this locks the whole workspace, on
/// which every other edit has a shared lock.
const MAX_LOCKS: usize = 32;

#[derive(Clone, Copy)]
enum Mode {
    Shared,
    Exclusive,
}

pub struct FolderLocks {
    _folders: Vec<File>,
}

impl FolderLocks {
    /// Waits for the locks, and clears what killed edits have left in the folders. A folder
    /// that cannot be locked, such as one on NFS, goes without.
    pub fn acquire(
        folders: &BTreeSet<PathBuf>,
        workspace: &Path,
        cancelled: &CancellationToken,
    ) -> Result<Self, String> {
        let is_wide = folders.len() > MAX_LOCKS;
        // Every edit locks folders in this order, so no two wait for each other.
        let mut wanted = BTreeMap::new();
        for folder in folders {
            let is_inside = folder.starts_with(workspace);
            if is_inside {
                let mode = if is_wide {
                    Mode::Exclusive
                } else {
                    Mode::Shared
                };
                wanted.entry(workspace).or_insert(mode);
            }
            if !(is_inside && is_wide) {
                wanted.insert(folder, Mode::Exclusive);
            }
        }
        // Any program that can read a folder can hold its lock, so the wait has a limit.
        let deadline = Instant::now() + TIME_LIMIT;
        let (mut held, count) = (Vec::new(), wanted.len());
        for (path, mode) in wanted {
            held.extend(lock(path, mode, deadline, cancelled).map_err(error_in(path))?);
        }
        if held.len() == count {
            folders
                .iter()
                .for_each(|it| Replacement::clear_leftovers_in(it));
        }
        Ok(Self { _folders: held })
    }
}

fn lock(
    path: &Path,
    mode: Mode,
    deadline: Instant,
    cancelled: &CancellationToken,
) -> io::Result<Option<File>> {
    let Ok(folder) = File::open(path.join(".")) else {
        return Ok(None);
    };
    let outcome = lock_by(deadline, || match mode {
        _ if cancelled.is_cancelled() => Ok(()),
        Mode::Shared => folder.try_lock_shared(),
        Mode::Exclusive => folder.try_lock(),
    });
    match outcome {
        _ if cancelled.is_cancelled() => Err(io::ErrorKind::Interrupted.into()),
        Ok(()) => Ok(Some(folder)),
        Err(TryLockError::Error(_)) => Ok(None),
        Err(TryLockError::WouldBlock) => Err(io::Error::other(
            "another program keeps this folder locked; stop it and try again",
        )),
    }
}
