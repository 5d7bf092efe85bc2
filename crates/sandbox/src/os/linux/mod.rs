//! Confinement on Linux: Landlock, seccomp and read-only mounts.

pub mod descendants;
mod landlock;
mod mounts;
mod seccomp;
mod syscall;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use ::landlock::ABI;
use rustix::event::PollFlags;
use rustix::process::{Signal, getpid, set_child_subreaper, set_parent_process_death_signal};

pub use self::mounts::protect;
use self::syscall::syscall_result;
use crate::gap::Gap;
use crate::policy::Policy;

/// The event for a socket whose other end has stopped writing, but is still open.
pub const HALF_CLOSED: PollFlags = PollFlags::RDHUP;

/// Closes every inherited descriptor but `socket`, since those would get past every rule, and has
/// this process adopt the orphans among its descendants.
pub fn become_keeper(socket: &OwnedFd) -> io::Result<()> {
    // SAFETY: the socket is the only descriptor that this process owns.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, socket.as_raw_fd() - 1, 0);
        libc::syscall(libc::SYS_close_range, socket.as_raw_fd() + 1, u32::MAX, 0);
    }
    Ok(set_child_subreaper(Some(getpid()))?)
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// Confines this thread, and all that it starts, for good. Returns what is left open.
pub fn confine(policy: &Policy) -> io::Result<Vec<Gap>> {
    drop_capabilities()?;
    let abi = landlock::restrict(policy).map_err(io::Error::other)?;
    if abi == ABI::Unsupported || seccomp::restrict(policy, abi).is_err() {
        return Ok(vec![Gap::Confinement]);
    }
    let gaps = [
        (abi < ABI::V3).then_some(Gap::Truncation),
        (abi < ABI::V4 && policy.grants.hosts().next().is_some()).then_some(Gap::Ports),
        (abi < ABI::V6).then_some(Gap::Signals),
    ];
    Ok(gaps.into_iter().flatten().collect())
}

/// The version of Landlock that the kernel has, if it has one.
pub fn landlock_abi() -> Option<u32> {
    // SAFETY: with the flag that asks for the version, it reads no memory.
    u32::try_from(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) }).ok()
}

/// With capabilities, root reads other processes' environments whatever Landlock says. `no_new_privs`
/// keeps `exec` from giving them back.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (header, sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: neither call writes memory, and the arrays have the layout that `capset` reads.
    unsafe {
        syscall_result(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0).into())?;
        syscall_result(libc::syscall(
            libc::SYS_capset,
            header.as_ptr(),
            sets.as_ptr(),
        ))
    }
}
