//! Error handling for the system calls that rustix does not wrap.

use std::io;

pub fn syscall_result(status: libc::c_long) -> io::Result<()> {
    match status {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
