//! What a keeper does for a plugin's MCP server, which has the standard streams to itself.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use crate::plan::{NOT_FOUND, ServerCommand};
use crate::{Permission, Policy};

/// Returns only if it fails. The process has been confined, as far as the system can.
#[expect(clippy::print_stderr, reason = "the client reports this output")]
pub fn exec(
    server: &ServerCommand,
    policy: &Policy,
    is_kernel_enforced: bool,
) -> io::Result<ExitCode> {
    // The host has been told of the gap, and names the grant.
    if !is_kernel_enforced && !policy.grants.covers(&Permission::Run) {
        return Ok(ExitCode::FAILURE);
    }
    let ServerCommand { program, cwd, .. } = server;
    let error = Command::new(program)
        .args(&server.args)
        .current_dir(cwd)
        .envs(server.variables.iter().cloned())
        .exec();
    eprintln!("cannot run {program:?} in {cwd:?}: {error}");
    Ok(ExitCode::from(match error.kind() {
        io::ErrorKind::NotFound => NOT_FOUND,
        _ => 1,
    }))
}

pub fn pass_signals(socket: OwnedFd, child: Pid) -> io::Result<()> {
    let (mut socket, mut number) = (File::from(socket), [0]);
    let pass = move || {
        while socket.read_exact(&mut number).is_ok() {
            if let Some(signal) = Signal::from_named_raw(number[0].into()) {
                let _ = kill_process(child, signal);
            }
        }
    };
    thread::Builder::new().spawn(pass).map(drop)
}
