//! Changes a file's length, mode, owner, times or attributes for the caller. Landlock has rules for
//! none of these but the first.

use std::os::fd::AsRawFd;

use rustix::fs::{
    AtFlags, CWD, OFlags, Timespec, Timestamps, UTIME_NOW, XattrFlags, chmod, ftruncate,
    removexattr, setxattr, utimensat,
};
use rustix::io::Errno;

use super::call::{MetadataChange, Target, TimeUnit};
use super::caller::Caller;
use super::open::harmless;
use super::place::Place;
use super::resolve::LastLink;
use super::{Broker, Result};
use crate::FileUse;
use crate::os::linux::syscall::syscall_result;

/// The kernel's own limit.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

impl Broker {
    pub(super) fn change_metadata(
        &self,
        caller: &Caller,
        target: Target,
        change: MetadataChange,
    ) -> Result<()> {
        let place = place_of(caller, target)?;
        let file = place.handle()?;
        // Anyone may write `/dev/null`, but its mode is not theirs to change.
        if file.kind().is_char_device() {
            return Err(Errno::PERM);
        }
        place.with_content(|content| self.permit(caller, &place.path, FileUse::Write, content))?;
        match change {
            MetadataChange::Length(length) => match file.kind() {
                kind if kind.is_file() => ftruncate(file.reopen(OFlags::WRONLY)?, length),
                kind if kind.is_dir() => Err(Errno::ISDIR),
                _ => Err(Errno::INVAL),
            },
            MetadataChange::Mode(_) if file.kind().is_symlink() => Err(Errno::OPNOTSUPP),
            MetadataChange::Mode(mode) if file.kind().is_dir() => {
                chmod(file.link(), self.folder_mode(&place, mode))
            }
            MetadataChange::Mode(mode) => chmod(file.link(), harmless(mode)),
            MetadataChange::Owner { user, group } => {
                let descriptor = file.descriptor().as_raw_fd();
                // SAFETY: the path is a C string. It takes -1 for "unchanged", which rustix does not.
                let status = unsafe {
                    libc::fchownat(descriptor, c"".as_ptr(), user, group, libc::AT_EMPTY_PATH)
                };
                syscall_result(status).map(drop)
            }
            MetadataChange::Times(address, unit) => utimensat(
                CWD,
                file.link(),
                &times(caller, address, unit)?,
                AtFlags::empty(),
            ),
            MetadataChange::SetAttribute { value, .. } if value.length > MAX_ATTRIBUTE_BYTES => {
                Err(Errno::TOOBIG)
            }
            MetadataChange::SetAttribute { name, value, flags } => {
                let (name, value) = (
                    caller.text(name)?,
                    caller.bytes(value.address, value.length)?,
                );
                // An access list sets the mode too, which `folder_mode` has to see.
                let is_access_list = name.as_encoded_bytes().starts_with(b"system.");
                if is_access_list && file.kind().is_dir() && self.policy().is_private(&place.path) {
                    return Err(Errno::OPNOTSUPP);
                }
                setxattr(
                    file.link(),
                    name,
                    &value,
                    XattrFlags::from_bits_retain(flags),
                )
            }
            MetadataChange::RemoveAttribute { name } => {
                removexattr(file.link(), caller.text(name)?)
            }
        }
    }
}

fn place_of(caller: &Caller, target: Target) -> Result<Place> {
    let (at, flags) = match target {
        Target::Descriptor(..0) => return Err(Errno::BADF),
        Target::Descriptor(number) => return caller.behind(&caller.descriptor(number)),
        Target::Path(at, flags) => (at, flags),
    };
    match caller.text(at.path)? {
        text if text.is_empty() && flags & libc::AT_EMPTY_PATH != 0 => {
            caller.behind(&caller.descriptor(at.folder))
        }
        text if flags & libc::AT_SYMLINK_NOFOLLOW != 0 => {
            caller.place(at.folder, &text, LastLink::Keep)
        }
        text => caller.place(at.folder, &text, LastLink::Follow),
    }
}

fn times(caller: &Caller, address: u64, unit: TimeUnit) -> Result<Timestamps> {
    let [access, access_part, change, change_part] = match unit {
        _ if address == 0 => [0, UTIME_NOW as u64, 0, UTIME_NOW as u64],
        TimeUnit::Seconds => caller.words(address).map(|[a, b]| [a, 0, b, 0])?,
        TimeUnit::Microseconds => {
            let [a, a_part, b, b_part] = caller.words(address)?;
            [
                a,
                a_part.saturating_mul(1000),
                b,
                b_part.saturating_mul(1000),
            ]
        }
        TimeUnit::Nanoseconds => caller.words(address)?,
    };
    let time = |seconds, part| Timespec {
        tv_sec: seconds as i64,
        tv_nsec: part as i64,
    };
    Ok(Timestamps {
        last_access: time(access, access_part),
        last_modification: time(change, change_part),
    })
}
