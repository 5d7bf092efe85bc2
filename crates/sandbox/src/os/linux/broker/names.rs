//! Makes, removes and moves names for the caller.

use std::fs;

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, RenameFlags, linkat, mkdirat, mknodat, renameat_with, symlinkat,
    unlinkat,
};
use rustix::io::Errno;

use super::call::{At, NameChange};
use super::caller::Caller;
use super::open::harmless;
use super::place::Place;
use super::resolve::{LastLink, last_name};
use super::{Broker, Result};

use crate::{Access, Content, FileUse, Permission, Verdict};

impl Broker {
    pub(super) fn change_name(&self, caller: &Caller, change: NameChange) -> Result<()> {
        match change {
            NameChange::MakeFolder { at, mode } => {
                let place = self.vacancy(caller, at, FileUse::MakeFolder)?;
                let (folder, name) = place.entry()?;
                caller.lend_umask()?;
                mkdirat(folder.descriptor(), name, self.folder_mode(&place, mode))
            }
            NameChange::MakeNode { at, mode } => {
                let kind = match mode & libc::S_IFMT {
                    0 | libc::S_IFREG => FileType::RegularFile,
                    libc::S_IFIFO => FileType::Fifo,
                    _ => return Err(Errno::PERM),
                };
                let place = self.vacancy(caller, at, FileUse::ChangeEntry)?;
                let (folder, name) = place.entry()?;
                caller.lend_umask()?;
                mknodat(folder.descriptor(), name, kind, harmless(mode), 0)
            }
            NameChange::Symlink { target, at } => {
                let target = caller.text(target)?;
                let place = self.vacancy(caller, at, FileUse::ChangeTree)?;
                if self.policy().is_lure(&place.path, target.as_ref()) {
                    return self.refuse(caller, &place, Verdict::Protected);
                }
                let (folder, name) = place.entry()?;
                symlinkat(&target, folder.descriptor(), name)
            }
            NameChange::Link { from, to, flags } => self.link(caller, from, to, flags),
            NameChange::Remove { at, flags } => {
                let place = named(caller, at)?;
                let how = match place.handle()?.kind() {
                    FileType::Symlink => FileUse::ChangeTree,
                    // Programs try these without meaning them, as git does with each folder above a ref.
                    FileType::Directory if flags & libc::AT_REMOVEDIR == 0 => {
                        return Err(Errno::ISDIR);
                    }
                    FileType::Directory
                        if fs::read_dir(&place.path).is_ok_and(|mut it| it.next().is_some()) =>
                    {
                        return Err(Errno::NOTEMPTY);
                    }
                    _ => FileUse::ChangeEntry,
                };
                place.with_content(|content| self.permit(caller, &place.path, how, content))?;
                let (folder, name) = place.entry()?;
                self.disk.note_removal();
                unlinkat(
                    folder.descriptor(),
                    name,
                    AtFlags::from_bits_retain(flags as u32),
                )
            }
            NameChange::Rename { from, to, flags } => {
                let flags = RenameFlags::from_bits_retain(flags);
                self.rename(caller, &named(caller, from)?, &named(caller, to)?, flags)
            }
        }
    }

    /// A name that is free, and that the caller may take.
    fn vacancy(&self, caller: &Caller, at: At, how: FileUse) -> Result<Place> {
        let place = caller.place_at(at, LastLink::Keep)?;
        if place.found.is_some() {
            return Err(Errno::EXIST);
        } else if place.must_be_folder && how != FileUse::MakeFolder {
            return Err(Errno::NOENT);
        }
        self.permit(caller, &place.path, how, Content::Unread)?;
        self.check_room(&place.path).map(|()| place)
    }

    /// Whoever may write the new name can change the file, so it has to be writable already.
    fn link(&self, caller: &Caller, from: At, to: At, flags: i32) -> Result<()> {
        let last = match flags & libc::AT_SYMLINK_FOLLOW {
            0 => LastLink::Keep,
            _ => LastLink::Follow,
        };
        let from = caller.place_at(from, last)?;
        let file = from.handle()?;
        let how = if file.kind().is_file() {
            FileUse::ChangeEntry
        } else {
            FileUse::ChangeTree
        };
        let to = self.vacancy(caller, to, how)?;
        if !file.kind().is_file() && !self.policy().are_alike(&from.path, &to.path) {
            return Err(Errno::XDEV);
        }
        // Programs that link to save space, such as pnpm and `git clone`, copy on this error.
        let access = from.with_content(|it| self.policy().judge(&from.path, FileUse::Write, it));
        match access.verdict {
            Verdict::Denied | Verdict::Protected => return Err(Errno::XDEV),
            _ => self.enforce(caller, access)?,
        }
        let (folder, name) = to.entry()?;
        linkat(
            CWD,
            file.link(),
            folder.descriptor(),
            name,
            AtFlags::SYMLINK_FOLLOW,
        )
    }

    fn rename(&self, caller: &Caller, from: &Place, to: &Place, flags: RenameFlags) -> Result<()> {
        let kind = from.handle()?.kind();
        if flags.contains(RenameFlags::WHITEOUT) {
            return Err(Errno::PERM);
        } else if to.must_be_folder && !kind.is_dir() {
            return Err(Errno::NOTDIR);
        }
        let is_exchange = flags.contains(RenameFlags::EXCHANGE);
        let is_file = kind.is_file() && !is_exchange;
        let how = if is_file {
            FileUse::ChangeEntry
        } else {
            FileUse::ChangeTree
        };
        for place in [from, to] {
            // A missing name that is to be a folder's is no secret, even if it is `.env`.
            let is_new_folder = kind.is_dir() && place.found.is_none();
            place.with_content(|content| {
                let content = if is_new_folder {
                    Content::Folder
                } else {
                    content
                };
                self.permit(caller, &place.path, how, content)
            })?;
        }

        if !is_file {
            self.check_tree_move(caller, from, to)?;
        }
        if is_exchange {
            self.check_tree_move(caller, to, from)?;
        }
        let ((old_folder, old_name), (folder, name)) = (from.entry()?, to.entry()?);
        renameat_with(
            old_folder.descriptor(),
            old_name,
            folder.descriptor(),
            name,
            flags,
        )
    }

    /// A folder or a link may move only where the same rules apply to what it leads to.
    fn check_tree_move(&self, caller: &Caller, from: &Place, to: &Place) -> Result<()> {
        let policy = self.policy();
        if !policy.is_exempt(&from.path) && policy.secrets.pins(&from.path) {
            return self.refuse(caller, from, Verdict::Secret);
        }
        // As between two file systems. `mv` then copies, and each file is judged.
        policy
            .are_alike(&from.path, &to.path)
            .then_some(())
            .ok_or(Errno::XDEV)
    }

    fn refuse(&self, caller: &Caller, place: &Place, verdict: Verdict) -> Result<()> {
        let path = place.path.to_string_lossy().into_owned();
        self.enforce(caller, Access::new(Permission::Write(path.into()), verdict))
    }

    /// The keeper has to be able to look into a private folder, in order to measure it.
    pub(super) fn folder_mode(&self, place: &Place, mode: u32) -> Mode {
        let needed = if self.policy().is_private(&place.path) {
            0o500
        } else {
            0
        };
        Mode::from_raw_mode(mode | needed)
    }
}

/// A place that is to lose or gain its name, which `.` and `..` cannot.
fn named(caller: &Caller, at: At) -> Result<Place> {
    let text = caller.text(at.path)?;
    match last_name(&text) {
        Some(b"." | b"..") => Err(Errno::INVAL),
        _ => caller.place(at.folder, &text, LastLink::Keep),
    }
}
