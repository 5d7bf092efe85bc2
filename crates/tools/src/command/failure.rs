//! The ways in which a command that has started can fail.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Failure {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
}

impl Failure {
    /// Gives `None` for a command that succeeded.
    pub fn of(status: ExitStatus) -> Option<Self> {
        let code = status.code().filter(|code| *code != 0);
        code.map(Self::Exited)
            .or(status.signal().map(Self::Signalled))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "Command exited with code {code}"),
            Self::Signalled(signal) => {
                write!(f, "Command terminated by signal {}", signal_name(signal))
            }
            Self::TimedOut(limit) => write!(f, "Command timed out after {}ms", limit.as_millis()),
        }
    }
}

fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGHUP => "SIGHUP",
        libc::SIGILL => "SIGILL",
        libc::SIGINT => "SIGINT",
        libc::SIGKILL => "SIGKILL",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGQUIT => "SIGQUIT",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGTERM => "SIGTERM",
        other => return other.to_string(),
    };
    name.to_owned()
}
