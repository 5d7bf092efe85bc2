//! Makes, removes and moves names for the caller.

use std::ffi::OsStr;

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, RenameFlags, linkat, mkdirat, mknodat, renameat_with, symlinkat,
    unlinkat,
};
use rustix::io::Errno;

use super::call::{At, NameChange};
use super::caller::Caller;
use super::open::harmless;
use super::place::{Handle, Place};
use super::resolve::{LastLink, last_name};
use super::{Broker, Result};
use crate::policy::IN_TRANSIT;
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
        link_to(file, &folder, name)
    }

    fn rename(&self, caller: &Caller, from: &Place, to: &Place, flags: RenameFlags) -> Result<()> {
        let (policy, kind) = (self.policy(), from.handle()?.kind());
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

        // The kind of a file can change before the rename, so a plain one is made only where it
        // would be right for any kind.
        let takes_tree = |place: &Place| {
            !policy
                .writing(&place.path, FileUse::ChangeTree, Content::Folder)
                .is_refusal()
        };
        let is_pinned =
            |place: &Place| !policy.is_exempt(&place.path) && policy.secrets.pins(&place.path);
        let moves_any = |from: &Place, to: &Place| {
            takes_tree(from)
                && takes_tree(to)
                && !is_pinned(from)
                && policy.are_alike(&from.path, &to.path)
        };
        let ((old_folder, old_name), (folder, name)) = (from.entry()?, to.entry()?);
        if moves_any(from, to) && (!is_exchange || moves_any(to, from)) {
            return renameat_with(
                old_folder.descriptor(),
                old_name,
                folder.descriptor(),
                name,
                flags,
            );
        }
        if is_pinned(from) && !is_file {
            return self.refuse(caller, from, Verdict::Secret);
        } else if !is_file {
            // As between two file systems. `mv` then copies, and each file is judged.
            return Err(Errno::XDEV);
        }
        let transit = format!("{IN_TRANSIT}{}-{}", std::process::id(), caller.id);
        link_to(from.handle()?, &folder, transit.as_ref()).map_err(|_| Errno::XDEV)?;
        let moved = renameat_with(
            folder.descriptor(),
            &transit,
            folder.descriptor(),
            name,
            flags,
        );
        // It is still there after a failure, or if both names were the same file's.
        let _ = unlinkat(folder.descriptor(), &transit, AtFlags::empty());
        match moved {
            Ok(()) if from.path != to.path => {
                unlinkat(old_folder.descriptor(), old_name, AtFlags::empty())
            }
            moved => moved,
        }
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

fn link_to(file: &Handle, folder: &Handle, name: &OsStr) -> Result<()> {
    linkat(
        CWD,
        file.link(),
        folder.descriptor(),
        name,
        AtFlags::SYMLINK_FOLLOW,
    )
}
