//! Opens a file for the caller.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::OwnedFd;

use rustix::fs::{FileType, MemfdFlags, Mode, OFlags, memfd_create, openat};
use rustix::io::Errno;

use super::call::At;
use super::caller::Caller;
use super::place::Place;
use super::resolve::LastLink;
use super::{Broker, Reply, Result};
use crate::gateway::RESOLV_CONF;
use crate::os::linux::syscall::errno;
use crate::{Access, Content, FileUse, Permission, Verdict, gitconfig};

/// How often a file may appear just as it is being created.
const ATTEMPTS: usize = 8;

impl Broker {
    pub(super) fn open(&self, caller: &Caller, at: At, flags: u32, mode: u32) -> Result<Reply> {
        let flags = OFlags::from_bits_retain(flags);
        // A file with no name could be given any. Programs fall back on one with a name.
        if flags.contains(OFlags::TMPFILE) {
            return Err(Errno::OPNOTSUPP);
        }
        let text = caller.text(at.path)?;
        if text == "/etc/resolv.conf" && !is_for_writing(flags) {
            return Ok(reply(in_memory(RESOLV_CONF)?, flags));
        }
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let last = match is_exclusive
            || flags.contains(OFlags::NOFOLLOW) && !text.as_encoded_bytes().ends_with(b"/")
        {
            true => LastLink::Keep,
            false => LastLink::Follow,
        };
        for _ in 0..ATTEMPTS {
            let place = caller.place(at.folder, &text, last)?;
            match &place.found {
                Some(_) if is_exclusive => break,
                None if flags.contains(OFlags::CREATE) => {
                    match self.create(caller, &place, flags, mode) {
                        Err(Errno::EXIST) => {}
                        file => return Ok(reply(file?, flags)),
                    }
                }
                _ => return self.open_existing(caller, place, flags),
            }
        }
        Err(Errno::EXIST)
    }

    fn create(&self, caller: &Caller, place: &Place, flags: OFlags, mode: u32) -> Result<OwnedFd> {
        if place.must_be_folder {
            return Err(Errno::ISDIR);
        }
        self.permit(caller, &place.path, FileUse::Write, Content::Unread)?;
        self.check_room(&place.path)?;
        caller.lend_umask()?;
        let (folder, name) = place.entry()?;
        // `EXCL` follows no link, and opens nothing that has not been judged.
        let flags = flags | OFlags::EXCL | OFlags::CLOEXEC;
        openat(folder.descriptor(), name, flags, harmless(mode))
    }

    fn open_existing(&self, caller: &Caller, place: Place, flags: OFlags) -> Result<Reply> {
        let (path, found) = (&place.path, place.handle()?);
        let how = if is_for_writing(flags) {
            FileUse::Write
        } else {
            FileUse::Read
        };
        match found.kind() {
            FileType::Directory if how == FileUse::Write || flags.contains(OFlags::CREATE) => {
                return Err(Errno::ISDIR);
            }
            FileType::Directory => {}
            _ if flags.contains(OFlags::DIRECTORY) => return Err(Errno::NOTDIR),
            FileType::Symlink => return Err(Errno::LOOP),
            // A second mount of `/proc` would get past the checks on the way into the first.
            _ if !path.starts_with("/proc") && found.is_in_procfs() => return Err(Errno::ACCESS),
            _ if place.is_behind_secret => self.check_behind_secret(caller, &place)?,
            _ => {}
        }
        if how == FileUse::Read && found.kind().is_file() {
            return self
                .read(caller, &place, flags)
                .map(|file| reply(file, flags));
        }
        place.with_content(|content| self.permit(caller, path, how, content))?;
        if how == FileUse::Write {
            self.check_room(path)?;
        }
        let found = place.found.ok_or(Errno::NOENT)?;
        let may_wait = found.kind().is_fifo() && !flags.contains(OFlags::NONBLOCK);
        let open = move || Ok(reply(found.reopen(flags)?, flags));
        if may_wait {
            Ok(Reply::Later(Box::new(open)))
        } else {
            open()
        }
    }

    /// Opens a plain file first, so that one descriptor serves to judge it and to hand it over.
    fn read(&self, caller: &Caller, place: &Place, flags: OFlags) -> Result<OwnedFd> {
        let (path, found) = (&place.path, place.handle()?);
        if self.policy().blanks(path) {
            return in_memory("");
        }
        let file = found.reopen(flags - OFlags::DIRECT).map(File::from);
        // Reading some of the kernel's files waits, or takes what is read away.
        let content = match &file {
            Ok(file) if found.status.st_size > 0 => Content::File(file),
            _ => Content::Unread,
        };
        self.permit(caller, path, FileUse::Read, content)?;
        let (file, policy) = (file?, self.policy());
        match policy
            .redacts(path)
            .then(|| gitconfig::redacted(&file))
            .flatten()
        {
            Some(text) => in_memory(&text),
            // Whatever is about to be written there has not been judged.
            None if found.status.st_size == 0 && policy.may_become_secret(path) => in_memory(""),
            None => Ok(file.into()),
        }
    }

    /// A link with a secret's name makes a secret of what it leads to.
    fn check_behind_secret(&self, caller: &Caller, place: &Place) -> Result<()> {
        let (path, policy) = (&place.path, self.policy());
        if policy.is_exempt(path) || policy.grants.paths().any(|granted| granted == path) {
            return Ok(());
        }
        let permission = Permission::Read(path.to_string_lossy().into_owned().into());
        self.enforce(caller, Access::new(permission, Verdict::Secret))
    }
}

fn is_for_writing(flags: OFlags) -> bool {
    flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC)
}

/// A mode without the bits that would lend the user's identity to whoever runs the file.
pub fn harmless(mode: u32) -> Mode {
    Mode::from_raw_mode(mode) - Mode::SUID - Mode::SGID
}

fn reply(file: OwnedFd, flags: OFlags) -> Reply {
    Reply::File {
        file,
        closes_on_exec: flags.contains(OFlags::CLOEXEC),
    }
}

fn in_memory(text: &str) -> Result<OwnedFd> {
    let mut file = File::from(memfd_create("clinch", MemfdFlags::CLOEXEC)?);
    file.write_all(text.as_bytes())
        .and_then(|()| file.rewind())
        .map_err(errno)?;
    Ok(file.into())
}
