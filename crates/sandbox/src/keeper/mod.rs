//! The small process between the host and a plugin's worker, its MCP server or an install's
//! script.
//!
//! It stays outside the confinement and runs no JavaScript, so nothing that a plugin does can stop
//! it from counting memory, adopting orphans and ending it all when the host goes.

mod server;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, kill_process, kill_process_group, setpgid, setsid, wait, waitpid,
};
use serde_json::json;

use crate::gap::Gap;
use crate::plan::{Inspector, OUT_OF_MEMORY, Plan, PluginPaths, Program};
use crate::{Permission, Policy, os};

/// The least and the most time between two counts of memory.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];

/// About as fast as a thread can fill memory, in bytes a millisecond.
const FILL_RATE: u64 = 2 << 20;

static IS_OUT_OF_MEMORY: AtomicBool = AtomicBool::new(false);

/// The JavaScript runtime, which a keeper's child becomes when it is to run a plugin.
pub trait Runtime {
    /// Starts the thread that a debugger attaches to, before the process loses the network.
    fn listen_for_debugger(&self, inspector: &Inspector, entry: &Path) -> io::Result<()>;

    /// Serves the host's requests until the process ends.
    fn run(&self, worker: ConfinedWorker) -> io::Result<ExitCode>;
}

/// What the runtime is given once its process has been confined.
pub struct ConfinedWorker {
    pub paths: PluginPaths,
    pub policy: Policy,
    /// Whether the accesses that are allowed are reported too.
    pub is_audited: bool,
    /// Whether the kernel enforces the policy. If not, only the runtime's checks do.
    pub is_kernel_enforced: bool,
    pub memory_mib: Option<u32>,
    /// The connection to the host.
    pub socket: OwnedFd,
}

/// Standard input is the control socket, on which a [`Plan`] comes first.
#[expect(clippy::print_stderr, reason = "the host reports this output")]
pub fn main(runtime: &impl Runtime) -> ExitCode {
    run(runtime).unwrap_or_else(|error| {
        eprintln!("clinch: cannot start a confined process: {error}");
        ExitCode::FAILURE
    })
}

fn run(runtime: &impl Runtime) -> io::Result<ExitCode> {
    // A session of its own: the terminal's signals and keystrokes are not the plugin's.
    setsid()?;
    // The copy is closed on exec, so children never hold the socket.
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let plan = Plan::read(&mut socket)?;
    let socket = OwnedFd::from(socket);
    rustix::stdio::dup2_stdin(match &plan.program {
        // SAFETY: the parent left it open for this, and nothing else here owns it.
        Program::Server(command) => unsafe { File::from_raw_fd(command.input) },
        _ => File::open("/dev/null")?,
    })?;
    os::become_keeper(&socket)?;

    // Entering a namespace can fail half way and cannot be undone, so a second child tries without.
    let mut may_mount = true;
    loop {
        let (mut failure_reader, mut failure_writer) = io::pipe()?;
        // SAFETY: the process has one thread.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            child => Pid::from_raw(child),
        };
        let Some(child) = child else {
            setpgid(None, None)?;
            if may_mount && plan.is_confined() && os::protect(&plan.policy).is_err() {
                failure_writer.write_all(b"!")?;
                return Ok(ExitCode::FAILURE);
            }
            drop((failure_reader, failure_writer));
            return become_program(plan, socket, may_mount, runtime);
        };
        drop(failure_writer);
        if failure_reader.read(&mut [0])? == 0 {
            return keep(child, socket, &plan);
        }
        waitpid(Some(child), WaitOptions::empty())?;
        may_mount = false;
    }
}

fn become_program(
    plan: Plan,
    socket: OwnedFd,
    is_mounted: bool,
    runtime: &impl Runtime,
) -> io::Result<ExitCode> {
    os::die_with_parent()?;
    if let Program::Worker {
        paths,
        inspector: Some(inspector),
        ..
    } = &plan.program
    {
        // Rules bind a thread and those that it starts later, so only the debugger's thread keeps these
        // wider ones.
        if plan.is_confined() {
            let mut policy = plan.policy.clone();
            policy
                .grants
                .extend("localhost".parse().map(Permission::Net));
            os::confine(&policy)?;
        }
        runtime.listen_for_debugger(inspector, &paths.entry)?;
    }
    let mut gaps = match plan.is_confined() {
        true => os::confine(&plan.policy)?,
        false => Vec::new(),
    };
    let is_kernel_enforced = !gaps.contains(&Gap::Confinement);
    gaps.extend((is_kernel_enforced && !is_mounted).then_some(Gap::ProtectedPaths));
    let mut socket = File::from(socket);
    for gap in gaps {
        let report = json!({ "type": "gap", "id": 0, "body": gap });
        socket.write_all(format!("{report}\n").as_bytes())?;
    }
    match &plan.program {
        Program::Worker {
            paths, is_audited, ..
        } => runtime.run(ConfinedWorker {
            paths: paths.clone(),
            policy: plan.policy,
            is_audited: *is_audited,
            is_kernel_enforced,
            memory_mib: plan.memory_mib,
            socket: socket.into(),
        }),
        Program::Shell(command) => Err(Command::new("/bin/sh").args(["-c", command]).exec()),
        Program::Server(command) => server::exec(command, &plan.policy, is_kernel_enforced),
    }
}

/// Waits for the child, clears up after it, and ends as it did.
fn keep(child: Pid, socket: OwnedFd, plan: &Plan) -> io::Result<ExitCode> {
    let (watched, limit) = (socket.try_clone()?, plan.memory_mib);
    if matches!(plan.program, Program::Server(_)) {
        server::pass_signals(socket.try_clone()?, child)?;
    }
    thread::Builder::new().spawn(move || {
        let limit = limit.map(|mib| u64::from(mib) << 20);
        let mut room = limit;
        // The host half closes the socket to end a session in good order.
        while !is_signalled(&watched, os::HALF_CLOSED, room.map(pause)) {
            room = limit.and_then(os::descendants::room_within);
            if room.is_none() && limit.is_some() {
                IS_OUT_OF_MEMORY.store(true, Ordering::SeqCst);
                break;
            }
        }
        let _ = kill_process(child, Signal::KILL);
    })?;
    let status = loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((ended, status))) if ended == child => break status,
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    };

    let _ = kill_process_group(child, Signal::KILL);
    // Only a session that ends in good order leaves behind the jobs that its plugin detached.
    let is_out_of_memory = IS_OUT_OF_MEMORY.load(Ordering::SeqCst);
    let is_abandoned = is_signalled(&socket, PollFlags::HUP, Some(Duration::ZERO));
    if is_out_of_memory || is_abandoned || !matches!(plan.program, Program::Worker { .. }) {
        os::descendants::kill();
    }
    process::exit(if is_out_of_memory {
        OUT_OF_MEMORY
    } else {
        exit_like(ExitStatus::from_raw(status.as_raw()))
    })
}

/// The time until memory is counted again. It is longer while the limit is far off, or the keepers of some hundred idle plugins would fill a core.
fn pause(room: u64) -> Duration {
    Duration::from_millis(room / FILL_RATE).clamp(PAUSES[0], PAUSES[1])
}

/// Waits for an event on the socket. A closed socket always counts, whatever is asked for.
fn is_signalled(socket: &OwnedFd, event: PollFlags, within: Option<Duration>) -> bool {
    let within = within.and_then(|within| Timespec::try_from(within).ok());
    poll(&mut [PollFd::new(socket, event)], within.as_ref()).is_ok_and(|ready| ready > 0)
}

/// Ends as a child did: dies of the same signal, or else returns the same status.
pub fn exit_like(status: ExitStatus) -> i32 {
    if let Some(signal) = status.signal() {
        let no_core = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: these only read their arguments.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &no_core);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    status.code().unwrap_or(1)
}
