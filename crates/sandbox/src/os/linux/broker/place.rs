//! A path with no link in it, and the ways to get at what is there without following one.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{
    CWD, FileType, Mode, OFlags, PROC_SUPER_MAGIC, ResolveFlags, Stat, fstat, fstatfs, open,
    openat, openat2, readlink,
};
use rustix::io::Errno;
use rustix::path::DecInt;

use super::Result;
use crate::Content;

/// Kept open, since every file is opened through it.
static DESCRIPTORS: LazyLock<Result<OwnedFd>> = LazyLock::new(|| {
    open(
        "/proc/self/fd",
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
    )
});

pub struct Place {
    pub path: PathBuf,
    /// `None` if nothing has that name.
    pub found: Option<Handle>,
    /// Whether it was written with a slash at the end.
    pub must_be_folder: bool,
    /// Whether the way there led through a link with a secret's name.
    pub is_behind_secret: bool,
}

/// Holds on to a file, whatever becomes of its name, and gives no access to it.
pub struct Handle {
    descriptor: OwnedFd,
    pub status: Stat,
}

impl Handle {
    /// Fails with `LOOP` if a folder on the way is a link. If the last name is one, this is its handle.
    pub fn at(path: &Path) -> Result<Self> {
        Self::open_within(CWD, path)
    }

    pub fn inside(&self, path: &Path) -> Result<Self> {
        Self::open_within(self.descriptor.as_fd(), path)
    }

    fn open_within(folder: BorrowedFd, path: &Path) -> Result<Self> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Self::new(openat2(
            folder,
            path,
            flags,
            Mode::empty(),
            ResolveFlags::NO_SYMLINKS,
        )?)
    }

    /// The file behind a link in `/proc`.
    pub fn behind(link: &Path) -> Result<Self> {
        Self::new(open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
    }

    fn new(descriptor: OwnedFd) -> Result<Self> {
        Ok(Self {
            status: fstat(&descriptor)?,
            descriptor,
        })
    }

    pub fn descriptor(&self) -> &OwnedFd {
        &self.descriptor
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.status.st_mode)
    }

    pub fn is_in_procfs(&self) -> bool {
        let is_there = || fstatfs(&self.descriptor).is_ok_and(|it| it.f_type == PROC_SUPER_MAGIC);
        self.status.st_size == 0 && is_there()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.status.st_dev, self.status.st_ino) == (other.status.st_dev, other.status.st_ino)
    }

    /// A path that leads to this very file, for calls that take no handle.
    pub fn link(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.descriptor.as_raw_fd()).into()
    }

    /// What the kernel calls the file now. For a pipe or a removed file, that is not a path.
    pub fn name(&self) -> Result<PathBuf> {
        let name = readlink(self.link(), Vec::new())?;
        Ok(OsString::from_vec(name.into_bytes()).into())
    }

    pub fn reopen(&self, flags: OFlags) -> Result<OwnedFd> {
        // The keeper leads a session, and is not to gain a terminal.
        let flags = (flags | OFlags::CLOEXEC | OFlags::NOCTTY) - OFlags::NOFOLLOW - OFlags::CREATE;
        match self.kind() {
            FileType::Directory => openat(&self.descriptor, ".", flags, Mode::empty()),
            _ => openat(
                DESCRIPTORS.as_ref().map_err(|errno| *errno)?,
                DecInt::from_fd(&self.descriptor),
                flags,
                Mode::empty(),
            ),
        }
    }
}

impl Place {
    pub fn handle(&self) -> Result<&Handle> {
        match self.found.as_ref().ok_or(Errno::NOENT)? {
            found if self.must_be_folder && !found.kind().is_dir() => Err(Errno::NOTDIR),
            found => Ok(found),
        }
    }

    /// The folder that holds it, and its name there.
    pub fn entry(&self) -> Result<(Handle, &OsStr)> {
        let (folder, name) = self
            .path
            .parent()
            .zip(self.path.file_name())
            .ok_or(Errno::BUSY)?;
        Ok((Handle::at(folder)?, name))
    }

    /// Has `judge` look at what is there, since a key is known by its content.
    pub fn with_content<T>(&self, judge: impl FnOnce(Content) -> T) -> T {
        match self.found.as_ref().map(|found| (found, found.kind())) {
            Some((_, FileType::Directory)) => judge(Content::Folder),
            Some((found, FileType::RegularFile)) => {
                match found.reopen(OFlags::RDONLY | OFlags::NONBLOCK) {
                    Ok(file) => judge(Content::File(&File::from(file))),
                    Err(_) if found.status.st_size == 0 => judge(Content::Unread),
                    // It lies beyond the grants, or is another user's. The owner of one could unlock it.
                    Err(Errno::ACCESS) if found.status.st_mode & 0o400 != 0 => {
                        judge(Content::Unread)
                    }
                    Err(_) => judge(Content::Locked),
                }
            }
            _ => judge(Content::Unread),
        }
    }
}
