//! The small process between the supervisor and a plugin's worker, its MCP server or an install's
//! script.
//!
//! It stays outside the confinement and runs no JavaScript, so nothing that a plugin does can stop
//! it from counting memory, adopting orphans and ending it all when the supervisor goes.

mod server;
mod tree;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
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

use crate::kernel::Gap;
use crate::plan::{Inspector, OUT_OF_MEMORY, Plan, PluginPaths, Program};
use crate::{Permission, Policy, kernel};

/// The least and the most time between two counts of memory.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];

/// About as fast as a thread can fill memory, in bytes a millisecond.
const FILL_RATE: u64 = 2 << 20;

/// The supervisor has shut its half of the socket: the session has ended in good order.
#[cfg(target_os = "linux")]
const DISMISSED: PollFlags = PollFlags::RDHUP;
#[cfg(not(target_os = "linux"))]
const DISMISSED: PollFlags = PollFlags::HUP;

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
    pub has_kernel: bool,
    pub memory_mib: Option<u32>,
    /// The connection to the host.
    pub socket: OwnedFd,
}

/// Standard input is the control socket, on which a [`Plan`] comes first.
#[expect(clippy::print_stderr, reason = "the supervisor reports this output")]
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
    // What clinch inherited from its own parent would get past every rule.
    // SAFETY: the socket is the only descriptor that this process owns.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, socket.as_raw_fd() - 1, 0);
        libc::syscall(libc::SYS_close_range, socket.as_raw_fd() + 1, u32::MAX, 0);
    }
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    // A namespace can fail half way, and cannot be left. The second child goes without.
    let mut may_mount = true;
    loop {
        let (mut verdict, mut complaint) = io::pipe()?;
        // SAFETY: the process has one thread.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            child => Pid::from_raw(child),
        };
        let Some(child) = child else {
            setpgid(None, None)?;
            if may_mount && plan.is_confined() && kernel::protect(&plan.policy).is_err() {
                complaint.write_all(b"!")?;
                return Ok(ExitCode::FAILURE);
            }
            drop((verdict, complaint));
            return become_program(plan, socket, may_mount, runtime);
        };
        drop(complaint);
        if verdict.read(&mut [0])? == 0 {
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
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if let (Some(inspector), Program::Plugin(paths)) = (&plan.inspector, &plan.program) {
        // Rules bind a thread and those that it starts later, so only the server's gets these wider ones.
        if plan.is_confined() {
            let mut policy = plan.policy.clone();
            policy
                .grants
                .extend("localhost".parse().map(Permission::Net));
            kernel::confine(&policy)?;
        }
        runtime.listen_for_debugger(inspector, &paths.entry)?;
    }
    let mut gaps = match plan.is_confined() {
        true => kernel::confine(&plan.policy)?,
        false => Vec::new(),
    };
    let has_kernel = !gaps.contains(&Gap::Confinement);
    gaps.extend((has_kernel && !is_mounted).then_some(Gap::Planting));
    let mut socket = File::from(socket);
    for gap in gaps {
        let report = json!({ "type": "gap", "id": 0, "body": gap });
        socket.write_all(format!("{report}\n").as_bytes())?;
    }
    match &plan.program {
        Program::Plugin(paths) => runtime.run(ConfinedWorker {
            paths: paths.clone(),
            policy: plan.policy,
            is_audited: plan.is_audited,
            has_kernel,
            memory_mib: plan.memory_mib,
            socket: socket.into(),
        }),
        Program::Shell(command) => Err(Command::new("/bin/sh").args(["-c", command]).exec()),
        Program::Server(command) => server::exec(command, &plan.policy, has_kernel),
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
        while !has(&watched, DISMISSED, room.map(pause)) {
            room = limit.and_then(tree::room_within);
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
    let is_abandoned = has(&socket, PollFlags::HUP, Some(Duration::ZERO));
    if is_out_of_memory || is_abandoned || !matches!(plan.program, Program::Plugin(_)) {
        tree::kill();
    }
    process::exit(if is_out_of_memory {
        OUT_OF_MEMORY
    } else {
        imitate(ExitStatus::from_raw(status.as_raw()))
    })
}

/// Longer while the limit is far off, or the keepers of some hundred idle plugins would fill a core.
fn pause(room: u64) -> Duration {
    Duration::from_millis(room / FILL_RATE).clamp(PAUSES[0], PAUSES[1])
}

/// A closed socket is always reported, whatever is asked for.
fn has(socket: &OwnedFd, event: PollFlags, within: Option<Duration>) -> bool {
    let within = within.and_then(|within| Timespec::try_from(within).ok());
    poll(&mut [PollFd::new(socket, event)], within.as_ref()).is_ok_and(|ready| ready > 0)
}

/// Dies of the same signal, or else returns the same status.
pub fn imitate(status: ExitStatus) -> i32 {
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
