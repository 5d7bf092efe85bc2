//! The processes that descend from this one, as `/proc` lists them.

use std::fs;
use std::path::Path;

use clinch_base::files::children;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

fn children_of(parent: Pid) -> Vec<Pid> {
    let threads = children(Path::new(&format!("/proc/{parent}/task"))).into_iter();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .filter_map(|id| Pid::from_raw(id.parse().ok()?))
        .collect()
}

fn descendants() -> Vec<Pid> {
    let (mut found, mut next) = (children_of(getpid()), 0);
    while let Some(&parent) = found.get(next) {
        found.extend(children_of(parent));
        next += 1;
    }
    found
}

/// Kills them until none is left, since they may be forking meanwhile.
pub fn kill() {
    let strike = |process: &&Pid| kill_process(**process, Signal::KILL).is_ok();
    while descendants().iter().filter(strike).count() > 0 && wait(WaitOptions::empty()).is_ok() {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }
}

/// How many more bytes they may use; `None` if they are over the limit. It counts memory that no
/// file backs, since the rest can be given back.
pub fn room_within(limit: u64) -> Option<u64> {
    let processes = descendants();
    let resident = |process: &Pid| sum(*process, "status", ["RssAnon:", "RssShmem:", "VmSwap:"]);
    // Slower, but it counts once what forked processes share.
    let proportional = |process: &Pid| {
        sum(
            *process,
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
fn sum(process: Pid, file: &str, fields: [&str; 3]) -> Option<u64> {
    // A process's name is in there, and may be any bytes.
    let bytes = fs::read(format!("/proc/{process}/{file}")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let kib = |field: &&str| {
        let line = text.lines().find_map(|line| line.strip_prefix(field))?;
        line.split_whitespace().next()?.parse::<u64>().ok()
    };
    Some(fields.iter().map(kib).sum::<Option<u64>>()? << 10)
}
