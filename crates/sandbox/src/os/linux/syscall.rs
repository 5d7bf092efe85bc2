//! Error handling for the system calls that rustix does not wrap.

use std::io;

use rustix::io::Errno;

pub fn syscall_result(status: impl Into<i64>) -> Result<i64, Errno> {
    match status.into() {
        -1 => Err(errno(io::Error::last_os_error())),
        value => Ok(value),
    }
}

pub fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}
