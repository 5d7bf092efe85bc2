//! Changes a plugin folder so that, wherever the process is killed, a whole version is in place.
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

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clinch_base::files::{At, Replacement, children, contained, name_of, new_folder_in, remove};
use clinch_base::{Error, json};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::inventory::{Installed, Root};
use super::record::LockFile;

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
        let installed = root.installs();
        // This lies beside `_installed`, because Cline's uninstall searches the dot-folders in
        // there.
        let private = root.path.join(".clinch");
        let path = private.join("lock");
        refuse_links(root, &installed, &private)?;
        fs::create_dir_all(&private).at(&private)?;
        if let Ok(mut ignore) = File::create_new(private.join(".gitignore")) {
            ignore.write_all(b"*\n").at(&private)?;
        }
        let lock = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .at(&path)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            on_wait();
        }
        lock.lock().at(&path)?;

        let this = Self {
            root: root.clone(),
            installed,
            private,
            _lock: lock,
        };
        // If the folder has changed so that the plan no longer fits, what is in place stays.
        let _ = this.finish_swap();
        remove(&this.swap()).at(&this.swap())?;
        let _ = remove(&this.staging());
        let live: Vec<_> = root
            .install_folders()
            .iter()
            .map(|path| name_of(path))
            .collect();
        let mut leftovers = children(&this.private.join("previous"));
        leftovers.retain(|folder| !live.contains(&name_of(folder)));
        leftovers.extend(
            root.project
                .iter()
                .map(|project| Replacement::leftover(&LockFile::path(project))),
        );
        for leftover in leftovers {
            remove(&leftover).at(&leftover)?;
        }
        Ok(this)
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

    pub fn commit(&self, swap: Swap<'_>) -> Result<(), Error> {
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

        // Whatever needs space on the disk comes before the point of no return.
        let swap_folder = tree.parent().unwrap_or(tree);
        for folder in [to.parent().unwrap_or(to), &self.private.join("previous")] {
            fs::create_dir_all(folder).at(folder)?;
        }
        let origin = Replacement::json(&swap_folder.join("next-origin"), &plan.replaced.first())?;
        origin.commit()?;
        Replacement::json(&swap_folder.join("plan.json"), &plan)?.commit()?;
        fs::rename(swap_folder, self.swap()).at(swap_folder)?;
        self.finish_swap().at(to)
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
        self.discard(install).at(install)?;
        self.discard(&self.previous_folder(install)).at(install)?;
        let mut parents = install
            .ancestors()
            .skip(1)
            .take_while(|parent| *parent != self.installed);
        let _ = parents.try_for_each(fs::remove_dir);
        Ok(())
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

impl Drop for Transaction {
    fn drop(&mut self) {
        let _ = remove(&self.staging());
    }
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
