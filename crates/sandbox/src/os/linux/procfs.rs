//! Reads what `/proc` says of a process.

use std::fs;
use std::str::FromStr;

use rustix::process::{Pid, getpid};

/// A process's name is in most of these files, and may be any bytes.
pub fn read(process: Pid, file: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{process}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The first word after `name`, in a file such as `status`.
pub fn field<T: FromStr>(text: &str, name: &str) -> Option<T> {
    let line = text.lines().find_map(|line| line.strip_prefix(name))?;
    line.split_whitespace().next()?.parse().ok()
}

pub fn pid_field(status: &str, name: &str) -> Option<Pid> {
    Pid::from_raw(field(status, name)?)
}

/// Whether the process with this `status` descends from this one.
pub fn is_descendant(status: &str) -> bool {
    let mut parent = pid_field(status, "PPid:");
    while let Some(process) = parent.filter(|process| *process != getpid()) {
        parent = read(process, "status").and_then(|status| pid_field(&status, "PPid:"));
    }
    parent.is_some()
}
