//! Measures what a keeper's processes use, against their limits.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io};

use crate::os::descendants::{self, Process};
use crate::plan::Plan;
use crate::{Resource, Resources};

/// The least and the most time between two counts.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];

/// About as fast as a thread can fill memory, in bytes a millisecond.
const FILL_RATE: u64 = 2 << 20;

/// How many threads there may be for each process that is allowed.
pub const THREADS_PER_PROCESS: u32 = 32;

/// Folders are measured for at most one part in this many of the time.
const DISK_DUTY: u32 = 20;

/// What even an empty file is taken to use, since files are limited in number too.
const MIN_FILE_BYTES: u64 = 4096;

pub struct Meter {
    limits: Resources,
    disk: Arc<Disk>,
    next_disk_count: Instant,
    /// Whether anything has run since the folders were last measured.
    may_have_written: bool,
    /// How many more bytes of memory may be used.
    room: Option<u64>,
    cpu: Duration,
    /// The processor time since the last call. `None` during one.
    idle_cpu: Option<Duration>,
}

impl Meter {
    pub fn new(limits: Resources, disk: Arc<Disk>) -> Self {
        Self {
            limits,
            disk,
            next_disk_count: Instant::now(),
            may_have_written: false,
            room: limits.memory_mib.map(bytes),
            cpu: Duration::ZERO,
            idle_cpu: None,
        }
    }

    /// The time until the next count. It is longer while the memory limit is far off, or the
    /// keepers of some hundred idle plugins would fill a core.
    pub fn pause(&self) -> Duration {
        let room = self.room.unwrap_or(u64::MAX);
        Duration::from_millis(room / FILL_RATE).clamp(PAUSES[0], PAUSES[1])
    }

    pub fn set_busy(&mut self, is_busy: bool) {
        if is_busy {
            self.idle_cpu = None;
        } else if self.idle_cpu.is_none() {
            self.spent(&descendants::list());
            self.idle_cpu = Some(Duration::ZERO);
        }
    }

    /// The limit that the processes are over, if any. `elsewhere` are more that count as theirs.
    pub fn excess(&mut self, processes: &[Process], elsewhere: usize) -> Option<Resource> {
        let threads: usize = processes.iter().map(|it| it.threads).sum();
        let is_too_many = |limit: u32| {
            processes.len() + elsewhere > limit as usize
                || threads > limit as usize * THREADS_PER_PROCESS as usize
        };
        if self.limits.processes.is_some_and(is_too_many) {
            return Some(Resource::Processes);
        }
        if let Some(limit) = self.limits.memory_mib {
            self.room = descendants::room_within(processes, bytes(limit));
            if self.room.is_none() {
                return Some(Resource::Memory);
            }
        }
        let spent = self.spent(processes);
        self.idle_cpu = self.idle_cpu.map(|so_far| so_far + spent);
        if self
            .idle_cpu
            .zip(self.limits.idle_cpu)
            .is_some_and(|(used, limit)| used > limit)
        {
            return Some(Resource::IdleCpu);
        }
        let start = Instant::now();
        if self.may_have_written && start >= self.next_disk_count {
            let is_over = self.disk.has_grown_past_limit(processes);
            self.next_disk_count = start + start.elapsed() * DISK_DUTY;
            self.may_have_written = false;
            return is_over.then_some(Resource::Disk);
        }
        None
    }

    /// The processor time that has been used since this was last asked.
    fn spent(&mut self, processes: &[Process]) -> Duration {
        let before = self.cpu;
        self.cpu = descendants::processor_time(processes);
        self.may_have_written |= self.cpu != before;
        self.cpu.saturating_sub(before)
    }
}

/// The space that the private folders take.
pub struct Disk {
    folders: Vec<PathBuf>,
    limit: Option<u64>,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    /// `None` if it is to be measured again.
    latest: Option<u64>,
    /// The least that has been measured.
    least: Option<u64>,
}

impl Usage {
    fn note(&mut self, bytes: u64) -> u64 {
        self.least = Some(self.least.map_or(bytes, |least| least.min(bytes)));
        *self.latest.insert(bytes)
    }
}

impl Disk {
    pub fn new(plan: &Plan) -> Self {
        Self {
            folders: plan
                .policy
                .private
                .iter()
                .map(|it| it.to_path_buf())
                .collect(),
            limit: plan.resources.disk_mib.map(bytes),
            usage: Mutex::default(),
        }
    }

    /// Whether nothing more may be written. Sessions that end before their first count could
    /// otherwise add to the folders without end.
    pub fn is_full(&self) -> bool {
        let mut usage = self.usage.lock().unwrap();
        self.limit
            .is_some_and(|limit| usage.latest.unwrap_or_else(|| usage.note(self.measure())) > limit)
    }

    /// Has a full disk measured again, since something has been removed.
    pub fn note_removal(&self) {
        let mut usage = self.usage.lock().unwrap();
        usage
            .latest
            .take_if(|used| self.limit.is_some_and(|limit| *used > limit));
    }

    /// A plugin that starts over the limit is left to run, so that it can make room.
    fn has_grown_past_limit(&self, processes: &[Process]) -> bool {
        let Some(limit) = self.limit else {
            return false;
        };
        let now = self
            .measure()
            .saturating_add(descendants::unlinked_bytes(processes));
        let mut usage = self.usage.lock().unwrap();
        usage.note(now);
        now == u64::MAX || now > limit && Some(now) > usage.least
    }

    fn measure(&self) -> u64 {
        let (mut total, mut folders) = (0, self.folders.clone());
        while let Some(folder) = folders.pop() {
            let entries = match fs::read_dir(&folder) {
                Ok(entries) => entries.flatten(),
                // A folder too deep to be named could hide anything.
                Err(error) if error.kind() == io::ErrorKind::InvalidFilename => return u64::MAX,
                Err(_) => continue,
            };
            for (entry, found) in
                entries.filter_map(|it| it.metadata().ok().map(|found| (it, found)))
            {
                total += (found.blocks() * 512).max(MIN_FILE_BYTES);
                folders.extend(found.is_dir().then(|| entry.path()));
            }
        }
        total
    }
}

fn bytes(mib: u32) -> u64 {
    u64::from(mib) << 20
}
