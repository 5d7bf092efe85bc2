//! Forks the keeper's child, confines it, and turns it into the program.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitCode};
use std::{env, io};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, setsid, waitpid};

use super::{ConfinedWorker, Runtime};
use crate::environment::PROXIES;
use crate::os::{self, Confinement, Listener};
use crate::plan::{NOT_FOUND, Plan, Program, ServerCommand};
use crate::{Gap, Permission, channel};

/// [`fork`] returns in both processes.
pub enum Launched {
    Parent {
        child: Pid,
        /// Where the child's system calls arrive, if they are brokered.
        listener: Option<Listener>,
        gap: Option<Gap>,
    },
    Child(Option<Gap>),
    /// There is no child, since nothing could confine it and it has no grant to run without.
    Refused(Gap),
}

pub fn fork(plan: &Plan) -> io::Result<Launched> {
    // Its descriptors are closed before the child runs anything.
    let confinement = Confinement::begin(plan)?;
    let mut gap = (plan.is_confined() && !confinement.has_landlock()).then_some(Gap::Landlock);
    // An audit has a broker even if all is allowed, in order to see what children touch.
    if gap.is_none() && (plan.is_confined() || plan.is_audited) {
        match fork_brokered(&confinement)? {
            Some(launched) => return Ok(launched),
            None => gap = Some(Gap::Broker),
        }
    }
    if let Some(gap) = gap
        && !plan.is_worker()
        && !plan.policy.grants.covers(&Permission::Run)
    {
        return Ok(Launched::Refused(gap));
    }
    Ok(match fork_session()? {
        Some(child) => Launched::Parent {
            child,
            listener: None,
            gap,
        },
        None => {
            confinement.apply_without_broker()?;
            Launched::Child(gap)
        }
    })
}

/// A filter cannot be undone, so if the broker turns out not to work, the child is given up.
fn fork_brokered(confinement: &Confinement) -> io::Result<Option<Launched>> {
    let (keepers_end, childs_end) = UnixStream::pair()?;
    let Some(child) = fork_session()? else {
        let Ok(listener) = confinement.apply_with_broker() else {
            process::exit(1);
        };
        channel::send_descriptor(&childs_end, Some(listener.as_fd()))?;
        drop(keepers_end);
        // Until this byte comes, the keeper may still choose to start again.
        io::Read::read_exact(&mut &childs_end, &mut [0])?;
        return Ok(Some(Launched::Child(None)));
    };
    drop(childs_end);
    let listener = channel::receive_descriptor(&keepers_end)?;
    if let Some(listener) = listener.and_then(|it| Listener::for_child(it, child)) {
        io::Write::write_all(&mut &keepers_end, &[0])?;
        let (listener, gap) = (Some(listener), None);
        return Ok(Some(Launched::Parent {
            child,
            listener,
            gap,
        }));
    }
    kill_process(child, Signal::KILL)?;
    waitpid(Some(child), WaitOptions::empty())?;
    Ok(None)
}

/// The child gets a session of its own, so that none of its processes can join the keeper's group.
fn fork_session() -> io::Result<Option<Pid>> {
    // SAFETY: the process has one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            setsid()?;
            os::die_with_parent().map(|()| None)
        }
        child => Ok(Pid::from_raw(child)),
    }
}

pub fn become_program(
    plan: Plan,
    input: Option<OwnedFd>,
    gap: Option<Gap>,
    runtime: &impl Runtime,
) -> io::Result<ExitCode> {
    os::limit_tasks(&plan.resources);
    if plan.is_confined() && gap.is_none() {
        // The keeper uses the proxy on the program's behalf. Through it, a program could reach any host.
        for name in PROXIES {
            // SAFETY: the process has one thread.
            unsafe { env::remove_var(name) };
        }
    }
    match plan.program {
        Program::Worker { paths, inspector } => {
            if let Some(inspector) = &inspector {
                runtime.listen_for_debugger(inspector, &paths.entry)?;
            }
            runtime.run(ConfinedWorker {
                paths,
                policy: plan.policy,
                is_audited: plan.is_audited,
                is_kernel_enforced: gap.is_none(),
                memory_mib: plan.resources.memory_mib,
                socket: input.ok_or(io::ErrorKind::NotConnected)?,
            })
        }
        Program::Shell(command) => Err(Command::new("/bin/sh").args(["-c", &command]).exec()),
        Program::Server(command) => {
            input.map(rustix::stdio::dup2_stdin).transpose()?;
            Ok(exec_server(&command))
        }
    }
}

/// Returns only if it fails.
#[expect(clippy::print_stderr, reason = "the client reports this output")]
fn exec_server(server: &ServerCommand) -> ExitCode {
    let ServerCommand { program, cwd, .. } = server;
    let error = Command::new(program)
        .args(&server.args)
        .current_dir(cwd)
        .envs(server.variables.iter().cloned())
        .exec();
    eprintln!("cannot run {program:?} in {cwd:?}: {error}");
    ExitCode::from(match error.kind() {
        io::ErrorKind::NotFound => NOT_FOUND,
        _ => 1,
    })
}
