//! The descriptor on which the kernel delivers a process's system calls, and takes the answers.

use std::mem;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::Pid;

use super::Result;
use super::caller::Caller;
use crate::os::linux::syscall::syscall_result;

/// Asks that the caller and the broker take turns on one processor. It came with Linux 6.6.
const SYNC_WAKE_UP: u64 = 1;

pub struct Listener(OwnedFd);

impl Listener {
    /// `None` if this system does not let the keeper look into its child, which is a fork of it.
    pub fn for_child(descriptor: OwnedFd, child: Pid) -> Option<Self> {
        static PROBE: u8 = 0;
        let caller = Caller {
            thread: child,
            id: 0,
        };
        caller.bytes(&raw const PROBE as u64, 1).ok()?;
        caller.folder(libc::AT_FDCWD).ok()?;
        let request = libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS;
        // SAFETY: this request takes a number.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), request, SYNC_WAKE_UP) };
        Some(Self(descriptor))
    }

    /// Waits for a call. `None` once no process is left to make one.
    pub fn receive(&self) -> Option<libc::seccomp_notif> {
        loop {
            // SAFETY: it is plain data, which the kernel requires to be zeroed.
            let mut notification: libc::seccomp_notif = unsafe { mem::zeroed() };
            match self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification) {
                Ok(_) => return Some(notification),
                // The caller was interrupted, or was the last.
                Err(Errno::INTR | Errno::NOENT) => {
                    let mut events = [PollFd::new(&self.0, PollFlags::IN)];
                    let _ = poll(&mut events, None);
                    if events[0].revents().contains(PollFlags::HUP) {
                        return None;
                    }
                }
                Err(_) => return None,
            }
        }
    }

    pub fn is_waiting(&self, mut id: u64) -> bool {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id)
            .is_ok()
    }

    pub fn reply(&self, id: u64, result: Result<i64>) {
        let error = result.err().map_or(0, |errno| -errno.raw_os_error());
        self.send(id, result.unwrap_or(0), error, 0);
    }

    pub fn let_continue(&self, id: u64) {
        self.send(id, 0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Returns the number that the caller has for the file, if it got it.
    pub fn reply_with_file(&self, id: u64, file: &OwnedFd, closes_on_exec: bool) -> Option<i32> {
        let add = |flags| {
            let mut request = libc::seccomp_notif_addfd {
                id,
                flags,
                srcfd: file.as_raw_fd() as u32,
                newfd: 0,
                newfd_flags: if closes_on_exec {
                    libc::O_CLOEXEC as u32
                } else {
                    0
                },
            };
            self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request)
        };
        let result = match add(libc::SECCOMP_ADDFD_FLAG_SEND as u32) {
            Ok(number) => return Some(number as i32),
            // Linux 5.13 cannot add the file and answer in one step.
            Err(Errno::INVAL) => add(0),
            failure => failure,
        };
        self.reply(id, result);
        result.ok().map(|number| number as i32)
    }

    /// It fails only if the caller has gone.
    fn send(&self, id: u64, val: i64, error: i32, flags: u32) {
        let mut response = libc::seccomp_notif_resp {
            id,
            val,
            error,
            flags,
        };
        let _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<i64> {
        // SAFETY: each request is given the type that its number encodes.
        syscall_result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) })
    }
}
