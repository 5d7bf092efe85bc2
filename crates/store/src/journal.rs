//! The record of a change to a plugin folder, kept until the user's other files are in step with
//! it. If its process dies, the next command finishes the change.
//!
//! It is in `<cline dir>/clinch/changes`, and not in the plugin folder, because finishing a change
//! stores trust and grants, and a project's folder may come from anyone.
//!
//! It also keeps changes and running plugins apart. A session holds a [`Lease`] on an install while
//! it loads or calls the plugin. A journal stops new leases, and waits for those that are held.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clinch_base::Error;
use clinch_base::files::{
    At, Replacement, children, create_private, lock_by, name_of, real_path, sync_folder,
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::inventory::Root;
use crate::record::read_versioned;
use crate::state::name_for;

const FORMAT_VERSION: u64 = 1;
/// How long a change waits for running calls. It is the default limit of a tool.
const CALLS_TIMEOUT: Duration = Duration::from_secs(60);

/// Whoever has one holds the transaction of its plugin folder.
pub struct Journal {
    path: PathBuf,
    installs: Vec<PathBuf>,
    locks: Vec<File>,
}

#[derive(Serialize, Deserialize)]
struct Contents<T> {
    version: u64,
    root: Root,
    /// The real paths of the installs that are replaced or removed.
    installs: Vec<PathBuf>,
    change: T,
}

pub fn folder(cline: &Path) -> PathBuf {
    cline.join("clinch/changes")
}

/// The plugin folders that have a change which is under way, or was cut short.
pub fn unfinished(cline: &Path) -> Vec<Result<Root, Error>> {
    let mut files = children(&folder(cline));
    files.retain(|file| !name_of(file).starts_with('.'));
    let journals = files
        .iter()
        .filter_map(|it| read::<IgnoredAny>(it).transpose());
    journals.map(|journal| Ok(journal?.root)).collect()
}

/// Waits for a change that is half made. No other is made while the result is held, so plugins,
/// trust and settings can be read as one.
pub fn pause_changes(cline: &Path) -> Option<File> {
    let folder = File::open(folder(cline)).ok()?;
    folder.lock_shared().ok().map(|()| folder)
}

impl Journal {
    pub fn write(
        cline: &Path,
        root: &Root,
        installs: &[&Path],
        change: &impl Serialize,
    ) -> Result<Self, Error> {
        let contents = Contents {
            version: FORMAT_VERSION,
            root: root.clone(),
            installs: installs.iter().map(|it| real_path(it).into()).collect(),
            change,
        };
        let (folder, path) = (folder(cline), path(cline, &real_path(&root.path)));
        create_private(&folder).at(&folder)?;
        Replacement::json(&path, &contents)?.commit()?;
        Self::hold(path, contents.installs)
    }

    /// The change to this plugin folder that was cut short, if there is one.
    pub fn reopen<T: DeserializeOwned>(
        cline: &Path,
        root: &Root,
    ) -> Result<Option<(Self, T)>, Error> {
        let path = path(cline, &real_path(&root.path));
        let reopen = |it: Contents<T>| Ok((Self::hold(path.clone(), it.installs)?, it.change));
        read(&path)?.map(reopen).transpose()
    }

    fn hold(path: PathBuf, installs: Vec<PathBuf>) -> Result<Self, Error> {
        let file = File::options().append(true).open(&path).at(&path)?;
        file.lock().at(&path)?;
        Ok(Self {
            path,
            installs,
            locks: vec![file],
        })
    }

    /// Waits for the calls that are running in the installs, and then keeps sessions from starting.
    pub fn exclude_sessions(&mut self, on_wait: impl Fn()) {
        let deadline = Instant::now() + CALLS_TIMEOUT;
        for install in self.installs.iter().flat_map(File::open) {
            if let Err(TryLockError::WouldBlock) = install.try_lock() {
                on_wait();
                let _ = lock_by(deadline, || install.try_lock());
            }
        }
        let folder = self.path.parent().and_then(|it| File::open(it).ok());
        self.locks.extend(folder.filter(|it| it.lock().is_ok()));
    }

    pub fn admit_sessions(&mut self) {
        self.locks.clear();
    }

    /// Declares the change finished. Dropping the journal leaves it for the next command.
    pub fn close(self) -> Result<(), Error> {
        fs::remove_file(&self.path).at(&self.path)?;
        // If it came back after a power cut, it would give again what was revoked since.
        sync_folder(self.path.parent().unwrap_or(&self.path));
        Ok(())
    }
}

/// While one is held, its install is not replaced or removed.
pub struct Lease {
    _folder: Option<File>,
}

impl Lease {
    /// Takes a lease on the install at this real path. Ask [`is_changing`] afterwards.
    pub fn new(install: &Path) -> Self {
        let folder = File::open(install).ok();
        Self {
            _folder: folder.filter(|it| it.try_lock_shared().is_ok()),
        }
    }
}

/// Whether a running command is about to change the install at this real path, or is doing so.
pub fn is_changing(cline: &Path, install: &Path) -> bool {
    let installs = install.ancestors().find(|it| it.ends_with("_installed"));
    let Some(path) = installs.and_then(|it| Some(path(cline, it.parent()?))) else {
        return false;
    };
    let is_held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let names_it = |it: Contents<IgnoredAny>| it.installs.iter().any(|other| other == install);
    File::open(&path).is_ok_and(is_held) && read(&path).ok().flatten().is_some_and(names_it)
}

fn path(cline: &Path, real_root: &Path) -> PathBuf {
    folder(cline).join(name_for(real_root) + ".json")
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<Contents<T>>, Error> {
    let remedy = "delete it, and install the plugin that it names again with --force";
    read_versioned(path, FORMAT_VERSION, remedy)
}
