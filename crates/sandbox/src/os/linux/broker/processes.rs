//! Keeps a confined process away from the keeper and from processes that are not its own.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::Pid;

use super::place::Handle;
use super::{Reply, Result};
use crate::os::linux::{descendants, procfs};

/// What anyone may read of any process, less its command line, which may have a password in it.
const PUBLIC: [&str; 5] = ["cgroup", "comm", "stat", "statm", "status"];

/// Checks a step into the folder of a process in `/proc`, with the names that are `ahead`, last first.
/// The kernel would judge by the broker's rights, and those include the keeper's own memory.
pub fn check_entry(path: &Path, entry: &Handle, ahead: &[OsString]) -> Result<()> {
    let is_number = |name: &[u8]| name.iter().all(u8::is_ascii_digit);
    let is_process = path.parent() == Some("/proc".as_ref())
        && path
            .file_name()
            .is_some_and(|name| is_number(name.as_encoded_bytes()));
    let is_public = match ahead {
        [] => true,
        [name] => PUBLIC.iter().any(|public| name == public),
        _ => false,
    };
    if !is_process || is_public {
        return Ok(());
    }
    // It is read through the handle, since the number may go to another process.
    let mut status = Vec::new();
    let file = entry.inside("status".as_ref())?.reopen(OFlags::RDONLY)?;
    File::from(file)
        .read_to_end(&mut status)
        .map_err(|_| Errno::SRCH)?;
    match procfs::is_descendant(&String::from_utf8_lossy(&status)) {
        true => Ok(()),
        false => Err(Errno::ACCESS),
    }
}

pub fn is_descriptor(path: &Path) -> bool {
    path.starts_with("/proc") && path.parent().is_some_and(|folder| folder.ends_with("fd"))
}

/// Lets a call act only on the plugin's own processes. The target is in a register, so it cannot change.
pub fn check_target(target: i32) -> Result<Reply> {
    let is_own = match Pid::from_raw(target.max(0)) {
        Some(process) => {
            procfs::is_descendant(&procfs::read(process, "status").ok_or(Errno::SRCH)?)
        }
        // The caller's own group. A group lies within one session, and the child began its own.
        None if target == 0 => true,
        None if target == -1 => false,
        None if descendants::list().iter().any(|it| -it.group == target) => true,
        None => return Err(Errno::SRCH),
    };
    if is_own {
        Ok(Reply::Continue)
    } else {
        Err(Errno::PERM)
    }
}
