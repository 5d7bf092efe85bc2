//! Has the kernel hold a process, and all that it starts, to a policy.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod seccomp;

use std::{fmt, io};

use clinch_base::protocol::Reply;
use serde::{Deserialize, Serialize};

use super::Policy;

/// Something that this system cannot enforce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Gap {
    Confinement,
    Planting,
    Truncation,
    Ports,
    Signals,
}

impl Gap {
    /// A keeper reports nothing else before it starts a program that is not a worker.
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(serde_json::from_str::<Reply>(line).ok()?.body.get()).ok()
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Confinement => "this system lacks Landlock or seccomp, so only the runtime's checks confine plugins; programs and native addons would be held to nothing, and so need a grant",
            Self::Planting => "user namespaces are not available, so a program that a plugin starts can write to .git/hooks, .git/config, .cline and .clinerules/hooks",
            Self::Truncation => "before Linux 6.2, a program that a plugin starts can empty any file of yours",
            Self::Ports => "before Linux 6.7, a program started by a plugin with a network grant can reach every port",
            Self::Signals => "before Linux 6.12, a plugin can send signals to your other processes",
        })
    }
}

/// Makes the protected paths read-only. After a failure the process is unfit to go on.
#[cfg(target_os = "linux")]
pub use self::mounts::protect;

#[cfg(not(target_os = "linux"))]
pub fn protect(_: &Policy) -> io::Result<()> {
    Ok(())
}

/// Confines this thread, and all that it starts, for good. Returns what is left open.
#[cfg(target_os = "linux")]
pub fn confine(policy: &Policy) -> io::Result<Vec<Gap>> {
    use ::landlock::ABI;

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

#[cfg(not(target_os = "linux"))]
pub fn confine(_: &Policy) -> io::Result<Vec<Gap>> {
    Ok(vec![Gap::Confinement])
}

/// The version of Landlock that the kernel has, if it has one.
pub fn landlock_abi() -> Option<u32> {
    #[cfg(target_os = "linux")]
    // SAFETY: with the flag that asks for the version, it reads no memory.
    return u32::try_from(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) })
        .ok();
    #[cfg(not(target_os = "linux"))]
    None
}

/// With them, root reads other processes' environments whatever Landlock says. `no_new_privs`
/// keeps `exec` from giving them back.
#[cfg(target_os = "linux")]
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (header, sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: neither call writes memory, and the arrays have the layout that `capset` reads.
    unsafe {
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0).into())?;
        checked(libc::syscall(
            libc::SYS_capset,
            header.as_ptr(),
            sets.as_ptr(),
        ))
    }
}

#[cfg(target_os = "linux")]
fn checked(status: libc::c_long) -> io::Result<()> {
    match status {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
