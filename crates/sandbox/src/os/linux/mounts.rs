//! Landlock cannot take a path out of a folder that it allows, so protected ones are mounted
//! read-only, in a namespace of the process's own. Landlock then forbids undoing that.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, fs, io, ptr};

use rustix::process::{getegid, geteuid};

use super::syscall::syscall_result;
use crate::Policy;
use crate::policy::is_within;

#[derive(Clone, Copy, PartialEq)]
enum Mount {
    ReadOnly,
    Writable,
    /// The folder is mounted on itself, so that it cannot be renamed to move a protected path.
    Pinned,
}

/// Makes the protected paths read-only. After a failure the process is unfit to go on.
pub fn protect(policy: &Policy) -> io::Result<()> {
    let mounts = mounts_for(policy);
    if mounts.is_empty() {
        return Ok(());
    }
    let (user, group, folder) = (geteuid().as_raw(), getegid().as_raw(), env::current_dir()?);
    // SAFETY: it takes no pointers, and the process has one thread.
    syscall_result(unsafe { libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS) }.into())?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    mounts
        .into_iter()
        .try_for_each(|(path, mount)| bind(path, mount))?;
    // The current folder would still be the one beneath the mounts.
    env::set_current_dir(folder)
}

/// The map's order puts each folder before what is in it, which is the order to mount them in.
fn mounts_for(policy: &Policy) -> BTreeMap<&Path, Mount> {
    let mut mounts = BTreeMap::new();
    for root in policy.shared_writable() {
        let inside = policy
            .protected
            .iter()
            .filter(|path| path.starts_with(root) && ***path != *root);
        for path in inside.filter(|path| path.exists()) {
            for folder in path
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != root)
            {
                mounts.entry(folder).or_insert(Mount::Pinned);
            }
            mounts.insert(&**path, Mount::ReadOnly);
        }
    }
    let own = policy.private.iter().chain(&policy.workspace);
    for root in policy.grants.writable().chain(own.map(|path| &**path)) {
        if is_within(
            root,
            mounts
                .iter()
                .filter(|(_, mount)| **mount == Mount::ReadOnly)
                .map(|(path, _)| path),
        ) {
            mounts.insert(root, Mount::Writable);
        }
    }
    mounts
}

fn bind(path: &Path, mount: Mount) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let flag = |wanted| {
        if mount == wanted {
            libc::MOUNT_ATTR_RDONLY
        } else {
            0
        }
    };
    let change = libc::mount_attr {
        attr_set: flag(Mount::ReadOnly),
        attr_clr: flag(Mount::Writable),
        propagation: 0,
        userns_fd: 0,
    };
    let (path, flags) = (path.as_ptr(), libc::MS_BIND | libc::MS_REC);
    // SAFETY: the path is a C string and `change` has the size that is given; both outlive the calls.
    unsafe {
        syscall_result(libc::mount(path, path, ptr::null(), flags, ptr::null()).into())?;
        syscall_result(libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path,
            0,
            &raw const change,
            size_of_val(&change),
        ))
    }
}
