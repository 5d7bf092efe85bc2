//! A system whose kernel clinch cannot use. It reports that, and only the runtime's checks hold.

use std::io;
use std::os::fd::OwnedFd;

use rustix::event::PollFlags;

use crate::gap::Gap;
use crate::policy::Policy;

pub const HALF_CLOSED: PollFlags = PollFlags::HUP;

pub fn become_keeper(_: &OwnedFd) -> io::Result<()> {
    Ok(())
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(())
}

pub fn protect(_: &Policy) -> io::Result<()> {
    Ok(())
}

pub fn confine(_: &Policy) -> io::Result<Vec<Gap>> {
    Ok(vec![Gap::Confinement])
}

pub fn landlock_abi() -> Option<u32> {
    None
}

/// They cannot be listed here, so only the process group is killed and no memory is counted.
pub mod descendants {
    pub fn kill() {}

    pub fn room_within(limit: u64) -> Option<u64> {
        Some(limit)
    }
}
