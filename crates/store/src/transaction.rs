//! Changes a plugin folder so that, wherever it is killed or loses power, a whole version is in place.
//!
//! ```text
//! <plugin folder>/.clinch/
//!   .gitignore           keeps all of this out of a project's repository
//!   lock                 held for the whole of a change
//!   staging/             what is being built or deleted; emptied before and after
//!   swap/                a change that has been decided on: `plan.json` and `tree`
//!   previous/<install>/  what that install replaced: `tree`, and its `origin`
//! ```
//!
//! Renaming a folder to `swap` is the point of no return. Each step after it is one rename, and
//! looks at what has been done, so the next process to take the lock can finish the job.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clinch_base::files::{
    At, Replacement, children, contained, name_of, new_folder_in, remove, sync_folder, sync_tree,
};
use clinch_base::{Error, json};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::inventory::{Installed, Root};
use super::record::{LockFile, RECORD_FILE};

pub struct Transaction {
    pub root: Root,
    installed: PathBuf,
    private: PathBuf,
    _lock: File,
}

/// Puts one version in place of others.
pub struct Swap<'a> {
    /// The new version, from [`Transaction::new_tree`] or [`Transaction::previous`].
    pub tree: &'a Path,
    pub to: &'a Path,
    pub replaced: &'a [&'a Installed],
    /// Whether to keep the replaced version for a rollback.
    pub remember: bool,
}

/// A [`Swap`] that needs only renames.
pub struct ReadySwap<'a> {
    transaction: &'a Transaction,
    folder: PathBuf,
    to: PathBuf,
}

/// A [`Swap`] on disk. Its paths are relative to `_installed`.
#[derive(Serialize, Deserialize)]
struct Plan {
    /// The new tree's inode, which tells it from the old one whichever name each has by now.
    inode: u64,
    to: PathBuf,
    /// The first is exchanged with the new tree; the rest are deleted.
    replaced: Vec<PathBuf>,
    /// Whether the first becomes the version to roll back to.
    remember: bool,
}

/// The version that an install replaced.
pub struct Previous {
    pub tree: PathBuf,
    /// Where it was installed.
    pub origin: PathBuf,
}

impl Transaction {
    /// Takes the folder's lock, and clears up after any process that died with it.
    pub fn begin(root: &Root, on_wait: impl FnOnce()) -> Result<Self, Error> {
        let lock = open_lock(root)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            on_wait();
        }
        lock.lock().at(&private(root))?;
        Self::clear_up(root, lock)
    }

    /// Gives `None` if another process has the lock.
    pub fn begin_unless_busy(root: &Root) -> Result<Option<Self>, Error> {
        let lock = open_lock(root)?;
        let is_taken = lock.try_lock().is_ok();
        is_taken.then(|| Self::clear_up(root, lock)).transpose()
    }

    fn clear_up(root: &Root, lock: File) -> Result<Self, Error> {
        let this = Self {
            root: root.clone(),
            installed: root.installs(),
            private: private(root),
            _lock: lock,
        };
        // If the folder has changed so that the plan no longer fits, what is in place stays.
        let _ = this.finish_swap();
        remove(&this.swap()).at(&this.swap())?;
        let _ = remove(&this.staging());
        if let Some(project) = &root.project {
            let leftover = Replacement::leftover(&LockFile::path(project));
            remove(&leftover).at(&leftover)?;
        }
        Ok(this)
    }

    /// Removes the previous versions of the installs that Cline has uninstalled.
    fn remove_orphans(&self) -> Result<(), Error> {
        let live: HashSet<_> = self
            .root
            .install_folders()
            .iter()
            .map(|it| name_of(it))
            .collect();
        let mut orphans = children(&self.private.join("previous"));
        orphans.retain(|folder| !live.contains(&name_of(folder)));
        orphans.iter().try_for_each(|it| remove(it).at(it))
    }

    /// Makes an empty folder on the store's file system, which lasts as long as the transaction.
    pub fn scratch(&self) -> Result<PathBuf, Error> {
        let staging = self.staging();
        fs::create_dir_all(&staging).at(&staging)?;
        new_folder_in(&staging)
    }

    /// Makes a folder in which to build an install.
    pub fn new_tree(&self) -> Result<PathBuf, Error> {
        let tree = self.scratch()?.join("tree");
        fs::create_dir(&tree).at(&tree)?;
        Ok(tree)
    }

    /// Does all that needs space on the disk, and changes nothing that is in use.
    pub fn prepare(&self, swap: Swap<'_>) -> Result<ReadySwap<'_>, Error> {
        let Swap {
            tree,
            to,
            replaced,
            remember,
        } = swap;
        if to.exists() && replaced.iter().all(|old| old.path != to) {
            return Err(Error::file(
                to,
                "another install is in the way; uninstall it first",
            ));
        }
        let within = |path: &Path| {
            path.strip_prefix(&self.installed)
                .unwrap_or(path)
                .to_owned()
        };
        let mut plan = Plan {
            inode: tree.metadata().at(tree)?.ino(),
            to: within(to),
            replaced: replaced.iter().map(|old| within(&old.path)).collect(),
            remember,
        };
        plan.replaced.sort_by_key(|path| *path != plan.to);

        self.remove_orphans()?;
        let swap_folder = tree.parent().unwrap_or(tree);
        for folder in [to.parent().unwrap_or(to), &self.private.join("previous")] {
            fs::create_dir_all(folder).at(folder)?;
        }
        for (name, json) in [
            ("next-origin", serde_json::to_vec(&plan.replaced.first())),
            ("plan.json", serde_json::to_vec(&plan)),
        ] {
            let path = swap_folder.join(name);
            // A previous version may have come with a project, and so may a link in its folder.
            (remove(&path).and_then(|()| fs::write(&path, json?))).at(&path)?;
        }
        sync_tree(swap_folder)?;
        Ok(ReadySwap {
            transaction: self,
            folder: swap_folder.to_owned(),
            to: to.to_owned(),
        })
    }

    pub fn previous(&self, install: &Path) -> Option<Previous> {
        let folder = self.previous_folder(install);
        let origin = json::read_file(&folder.join("origin")).ok()??;
        let origin = self.installed.join(contained(Path::new(origin.as_str()?))?);
        Some(Previous {
            tree: folder.join("tree"),
            origin,
        })
        .filter(|previous| previous.tree.is_dir())
    }

    pub fn uninstall(&self, install: &Path) -> Result<(), Error> {
        for folder in [install, &self.previous_folder(install)] {
            // On a full disk there may be no room even to move it.
            self.discard(folder)
                .or_else(|_| remove(folder))
                .at(install)?;
        }
        sync_folder(install.parent().unwrap_or(install));
        let _ = remove(&self.staging());
        let mut parents = install
            .ancestors()
            .skip(1)
            .take_while(|parent| *parent != self.installed);
        let _ = parents.try_for_each(fs::remove_dir);
        Ok(())
    }

    /// Frees space for an uninstall. The record stays, so that it can be run again.
    pub fn make_room_by_emptying(&self, install: &Path) {
        let mut doomed = children(install);
        doomed.retain(|path| !path.ends_with(RECORD_FILE));
        for path in doomed.iter().chain([&self.previous_folder(install)]) {
            let _ = remove(path);
        }
    }

    fn finish_swap(&self) -> io::Result<()> {
        let swap = self.swap();
        let plan: Plan = serde_json::from_slice(&fs::read(swap.join("plan.json"))?)?;
        let within = |path: &PathBuf| {
            let path = contained(path).filter(|path| path.iter().count() > 1);
            Ok(self.installed.join(path.ok_or(io::ErrorKind::InvalidData)?))
        };
        let replaced = plan
            .replaced
            .iter()
            .map(within)
            .collect::<io::Result<Vec<_>>>()?;
        let (tree, to) = (swap.join("tree"), within(&plan.to)?);
        let is_new = |path: &Path| {
            path.symlink_metadata()
                .is_ok_and(|found| found.ino() == plan.inode)
        };

        let from = replaced.first().unwrap_or(&to);
        if is_new(&tree) {
            exchange(&tree, from, &swap.join("aside"))?;
        }
        if *from != to && is_new(from) {
            fs::rename(from, &to)?;
        }
        if !is_new(&to) {
            return Err(io::Error::other("it changed while it was being replaced"));
        }
        for other in replaced.iter().skip(1) {
            self.discard(other)?;
        }
        // The plan may go only once these names are sure to last.
        let above = replaced
            .iter()
            .chain([&to])
            .flat_map(|it| it.ancestors().skip(1));
        let above: HashSet<_> = above.filter(|it| it.starts_with(&self.root.path)).collect();
        above.into_iter().for_each(sync_folder);

        if plan.remember && tree.exists() {
            let _ = fs::rename(swap.join("next-origin"), swap.join("origin"));
            self.discard(&self.previous_folder(from))?;
            self.discard(&self.previous_folder(&to))?;
            fs::rename(&swap, self.previous_folder(&to))
        } else {
            let _ = fs::rename(self.previous_folder(from), self.previous_folder(&to));
            self.discard(&swap)
        }
    }

    /// Takes a folder out of sight at once. It is deleted with the rest of staging.
    fn discard(&self, path: &Path) -> io::Result<()> {
        let Ok(metadata) = path.symlink_metadata() else {
            return Ok(());
        };
        fs::create_dir_all(self.staging())?;
        fs::rename(path, self.staging().join(metadata.ino().to_string()))
    }

    fn previous_folder(&self, install: &Path) -> PathBuf {
        self.private.join("previous").join(name_of(install))
    }

    fn staging(&self) -> PathBuf {
        self.private.join("staging")
    }

    fn swap(&self) -> PathBuf {
        self.private.join("swap")
    }
}

impl ReadySwap<'_> {
    pub fn commit(self) -> Result<(), Error> {
        let transaction = self.transaction;
        fs::rename(&self.folder, transaction.swap()).at(&self.folder)?;
        sync_folder(&transaction.private);
        transaction.finish_swap().at(&self.to)?;
        sync_folder(&transaction.private);
        Ok(())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let _ = remove(&self.staging());
    }
}

/// This lies beside `_installed`, because Cline's uninstall searches the dot-folders in there.
fn private(root: &Root) -> PathBuf {
    root.path.join(".clinch")
}

fn open_lock(root: &Root) -> Result<File, Error> {
    let private = private(root);
    refuse_links(root, &root.installs(), &private)?;
    fs::create_dir_all(&private).at(&private)?;
    if let Ok(mut ignore) = File::create_new(private.join(".gitignore")) {
        ignore.write_all(b"*\n").at(&private)?;
    }
    let path = private.join("lock");
    File::options()
        .create(true)
        .append(true)
        .open(&path)
        .at(&path)
}

/// A cloned project may bring links that would point a change, and its deletions, anywhere.
fn refuse_links(root: &Root, installed: &Path, private: &Path) -> Result<(), Error> {
    let Some(project) = &root.project else {
        return Ok(());
    };
    let fixed = [&project.join(".cline"), &root.path, installed, private].map(Path::to_owned);
    let inside = [private, installed, &installed.join("git")].map(children);
    let mut paths = fixed.into_iter().chain(inside.into_iter().flatten());
    match paths.find(|path| path.is_symlink()) {
        Some(link) => Err(Error::file(
            &link,
            "it is a link, and a project's plugins must lie in the project; remove it",
        )),
        None => Ok(()),
    }
}

/// Puts `new` at `old`, and whatever was there at `new`.
fn exchange(new: &Path, old: &Path, aside: &Path) -> io::Result<()> {
    match renameat_with(CWD, new, CWD, old, RenameFlags::EXCHANGE) {
        Err(Errno::NOENT) => fs::rename(new, old),
        // Some file systems, such as NFS, cannot exchange. If the process is killed between these
        // renames, the next change finishes them.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            fs::rename(old, aside)?;
            fs::rename(new, old)?;
            fs::rename(aside, new)
        }
        outcome => Ok(outcome?),
    }
}
