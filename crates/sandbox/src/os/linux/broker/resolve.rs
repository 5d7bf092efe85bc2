//! Follows the links in a path as the kernel would for the caller.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{FileType, readlinkat};
use rustix::io::Errno;

use super::call::At;
use super::caller::Caller;
use super::place::{Handle, Place};
use super::{Result, processes};
use crate::secret_files::{has_secret_name, is_in_package};

/// Linux follows this many links in one path.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    Keep,
}

impl Caller {
    pub fn place_at(&self, at: At, last: LastLink) -> Result<Place> {
        self.place(at.folder, &self.text(at.path)?, last)
    }

    /// Only the last name may be missing.
    pub fn place(&self, folder: i32, text: &OsStr, last: LastLink) -> Result<Place> {
        let bytes = text.as_bytes();
        let start = match bytes.first() {
            None => return Err(Errno::NOENT),
            Some(b'/') => PathBuf::from("/"),
            Some(_) => self.folder(folder)?,
        };
        let whole: PathBuf = start.join(text).components().collect();
        let mut place = Place {
            path: whole,
            found: None,
            must_be_folder: bytes.ends_with(b"/"),
            is_behind_secret: false,
        };
        // A last `.` asks for the folder before it, which has to be there.
        if last_name(text) == Some(b".") {
            let place = self.place(libc::AT_FDCWD, place.path.as_os_str(), LastLink::Follow)?;
            let place = Place {
                must_be_folder: true,
                ..place
            };
            return place.handle().map(drop).map(|()| place);
        }
        // Most paths have no link in them, and one call shows that.
        let is_plain = place.path.components().all(|it| it != Component::ParentDir);
        if is_plain && !place.path.starts_with("/proc") {
            match Handle::at(&place.path) {
                Ok(found) if found.kind().is_symlink() && last == LastLink::Follow => {}
                Ok(found) => {
                    return Ok(Place {
                        found: Some(found),
                        ..place
                    });
                }
                Err(Errno::NOENT) => {
                    let folder = place.path.parent().ok_or(Errno::NOENT)?;
                    return Handle::at(folder).map(|_| place);
                }
                Err(Errno::LOOP) => {}
                Err(errno) => return Err(errno),
            }
        }
        self.walk(&mut place, last)?;
        Ok(place)
    }

    /// The file behind a descriptor's link in `/proc`. It may have no name any more, or never had one.
    pub fn behind(&self, link: &Path) -> Result<Place> {
        let found = Handle::behind(link).map_err(|_| Errno::BADF)?;
        let mut path = found.name()?;
        // A handle on another process's files takes no right to get, so the way to it is checked now.
        if path.starts_with("/proc") {
            return self.place(libc::AT_FDCWD, path.as_os_str(), LastLink::Keep);
        }
        let has_name =
            Handle::at(&path).is_ok_and(|named| path.is_absolute() && named.is_same(&found));
        if !has_name {
            let bytes = path.as_os_str().as_bytes();
            let former = bytes.strip_suffix(b" (deleted)").map(OsStr::from_bytes);
            path = match (former, found.kind()) {
                (None, FileType::Fifo | FileType::Socket) if path.is_relative() => NAMELESS.into(),
                (Some(former), _) if former.as_bytes().starts_with(b"/memfd:") => NAMELESS.into(),
                // It is judged by the name that it had, since that may have been a secret's.
                (Some(former), _) => former.into(),
                (None, _) => return Err(Errno::ACCESS),
            };
        }
        Ok(Place {
            path,
            found: Some(found),
            must_be_folder: false,
            is_behind_secret: false,
        })
    }

    /// Takes one name at a time.
    fn walk(&self, place: &mut Place, last: LastLink) -> Result<()> {
        let names = |path: &Path| Vec::from_iter(path.iter().rev().map(OsStr::to_owned));
        let (mut ahead, mut links) = (names(&place.path), 0);
        let mut here = Handle::at("/".as_ref())?;
        place.path = "/".into();
        while let Some(name) = ahead.pop() {
            if !here.kind().is_dir() {
                return Err(Errno::NOTDIR);
            }
            if name == "/" || name == ".." || name == "." {
                match name == ".." {
                    true => _ = place.path.pop(),
                    false => place.path = place.path.join(&name).components().collect(),
                }
                here = Handle::at(&place.path)?;
                continue;
            }
            if place.path == Path::new("/proc") && (name == "self" || name == "thread-self") {
                if name == "thread-self" {
                    ahead.extend([self.thread.to_string().into(), "task".into()]);
                }
                ahead.push(self.process()?.to_string().into());
                continue;
            }
            let next = match here.inside(name.as_ref()) {
                Err(Errno::NOENT) if ahead.is_empty() => {
                    place.path.push(name);
                    return Ok(());
                }
                next => next?,
            };
            place.path.push(&name);
            processes::check_entry(&place.path, &next, &ahead)?;
            if !next.kind().is_symlink() || ahead.is_empty() && last == LastLink::Keep {
                here = next;
                continue;
            }

            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::LOOP);
            }
            if ahead.is_empty() && processes::is_descriptor(&place.path) {
                *place = Place {
                    must_be_folder: place.must_be_folder,
                    ..self.behind(&here.link().join(&name))?
                };
                return Ok(());
            }
            place.is_behind_secret |=
                ahead.is_empty() && has_secret_name(&place.path) && !is_in_package(&place.path);
            let target = readlinkat(next.descriptor(), "", Vec::new())?;
            place.path.pop();
            let target = OsString::from_vec(target.into_bytes());
            place.must_be_folder |= ahead.is_empty() && target.as_bytes().ends_with(b"/");
            ahead.extend((last_name(&target) == Some(b".")).then(|| ".".into()));
            ahead.extend(names(target.as_ref()));
        }
        place.found = Some(here);
        Ok(())
    }
}

/// Unlike `Path`, this does not pass over a `.`.
pub fn last_name(text: &OsStr) -> Option<&[u8]> {
    text.as_bytes()
        .rsplit(|byte| *byte == b'/')
        .find(|name| !name.is_empty())
}

/// What a pipe or a file in memory is judged as: it is the caller's own, as this is anyone's.
const NAMELESS: &str = "/dev/null";
