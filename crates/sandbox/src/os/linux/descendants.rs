//! The processes that descend from this one, as `/proc` lists them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clinch_base::files::{children, name_of};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

use super::procfs;
use crate::jobs::Job;

/// `/proc` counts time in hundredths of a second, whatever the kernel's own tick is.
const TICK: Duration = Duration::from_millis(10);
const MAX_COMMAND_CHARS: usize = 200;

pub struct Process {
    pub pid: Pid,
    pub threads: usize,
    /// A thread that is alive. `/proc` says little of a process through one that has ended.
    live_thread: Pid,
    pub group: i32,
    parent: i32,
    is_dead: bool,
    own_ticks: u32,
    /// The time of the children that it has waited for.
    reaped_ticks: u32,
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let text = procfs::read(pid, "stat")?;
        let fields: Vec<_> = text.rsplit_once(") ")?.1.split(' ').collect();
        // The numbers are those in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u32>().ok();
        let threads = field(20)? as usize;
        let last_thread = || {
            Pid::from_raw(
                name_of(
                    threads_of(pid)
                        .iter()
                        .rfind(|it| !it.ends_with(pid.to_string()))?,
                )
                .parse()
                .ok()?,
            )
        };
        Some(Self {
            live_thread: (fields[0] == "Z")
                .then(last_thread)
                .flatten()
                .unwrap_or(pid),
            pid,
            threads,
            parent: field(4)? as i32,
            group: field(5)? as i32,
            // A process whose first thread has ended looks like a zombie too.
            is_dead: fields[0] == "Z" && threads == 1,
            own_ticks: field(14)? + field(15)?,
            reaped_ticks: field(16)? + field(17)?,
        })
    }
}

fn threads_of(process: Pid) -> Vec<PathBuf> {
    children(Path::new(&format!("/proc/{process}/task")))
}

fn children_of(parent: Pid) -> Vec<Pid> {
    let threads = threads_of(parent).into_iter();
    let lists: Vec<_> = threads
        .filter_map(|thread| fs::read_to_string(thread.join("children")).ok())
        .collect();
    let ids = lists.iter().flat_map(|list| list.split_whitespace());
    ids.filter_map(|id| Pid::from_raw(id.parse().ok()?))
        .collect()
}

/// Visits each, and returns them with parents first.
fn walk(mut visit: impl FnMut(Pid)) -> Vec<Pid> {
    let (mut found, mut next) = (children_of(getpid()), 0);
    while let Some(&parent) = found.get(next) {
        found.extend(children_of(parent));
        visit(parent);
        next += 1;
    }
    found
}

/// Lists each process after its parent.
pub fn list() -> Vec<Process> {
    walk(drop).into_iter().filter_map(Process::read).collect()
}

/// Whether any is left, once those that have ended are reaped.
pub fn exist() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Sends each a `SIGKILL`, once. Returns how many there were.
pub fn strike() -> usize {
    let mut count = 0;
    walk(|process| count += usize::from(kill_process(process, Signal::KILL).is_ok()));
    count
}

/// Kills them until none is left, since they may be forking meanwhile.
pub fn kill() {
    while exist() && strike() > 0 && wait(WaitOptions::empty()).is_ok() {}
}

/// The processes outside the group that `leader` heads, by the one that they descend from.
pub fn jobs(processes: &[Process], leader: Pid) -> Vec<Job> {
    let (mut jobs, mut job_of) = (Vec::<Job>::new(), BTreeMap::new());
    let is_detached = |it: &&Process| it.group != leader.as_raw_pid() && !it.is_dead;
    for process in processes.iter().filter(is_detached) {
        let index = job_of.get(&process.parent).copied().unwrap_or_else(|| {
            let command = procfs::read(process.pid, "cmdline").unwrap_or_default();
            let command = command.trim_end_matches('\0').replace('\0', " ");
            jobs.push(Job {
                pid: process.pid.as_raw_pid(),
                command: command.chars().take(MAX_COMMAND_CHARS).collect(),
                processes: 0,
            });
            jobs.len() - 1
        });
        job_of.insert(process.pid.as_raw_pid(), index);
        jobs[index].processes += 1;
    }
    jobs
}

/// How many more bytes they may use; `None` if they are over the limit. It counts memory that no
/// file backs, since the rest can be given back.
pub fn room_within(processes: &[Process], limit: u64) -> Option<u64> {
    let resident = |process: &Process| sum(process, "status", ["RssAnon:", "RssShmem:", "VmSwap:"]);
    // Slower, but it counts once what forked processes share.
    let proportional = |process: &Process| {
        sum(
            process,
            "smaps_rollup",
            ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"],
        )
        .or_else(|| resident(process))
    };
    limit
        .checked_sub(processes.iter().filter_map(resident).sum())
        .or_else(|| limit.checked_sub(processes.iter().filter_map(proportional).sum()))
}

/// Adds up fields of a `/proc` file, in bytes. `None` unless the file has them all.
fn sum(process: &Process, file: &str, fields: [&str; 3]) -> Option<u64> {
    let text = procfs::read(process.live_thread, file)?;
    let kib = fields.map(|name| procfs::field::<u64>(&text, name));
    Some(kib.into_iter().sum::<Option<u64>>()? << 10)
}

/// The time that they have used, with those that have ended.
pub fn processor_time(processes: &[Process]) -> Duration {
    let ended = Process::read(getpid()).map_or(0, |own| own.reaped_ticks);
    let running = processes
        .iter()
        .map(|it| TICK * (it.own_ticks + it.reaped_ticks));
    running.sum::<Duration>() + TICK * ended
}

/// The size of the files that they hold open and that have no name, which no folder shows.
pub fn unlinked_bytes(processes: &[Process]) -> u64 {
    let folders = processes
        .iter()
        .map(|it| format!("/proc/{}/fd", it.live_thread));
    let files = folders.flat_map(|folder| children(folder.as_ref()));
    let unlinked = files.filter_map(|file| file.metadata().ok());
    let unlinked = unlinked.filter(|it| it.is_file() && it.nlink() == 0);
    let sizes: BTreeMap<_, _> = unlinked
        .map(|it| ((it.dev(), it.ino()), it.blocks() * 512))
        .collect();
    sizes.values().sum()
}
