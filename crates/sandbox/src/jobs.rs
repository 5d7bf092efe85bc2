//! The record that each keeper has on disk, through which its detached jobs are listed and stopped.
//!
//! A keeper holds a lock on its record, so one without a lock is stale. Removing a record stops all
//! that is under its keeper. That needs no process id, which may have been reused.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clinch_base::files::{At, children, lock_by, name_of};
use clinch_base::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u64 = 1;
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// Whose keeper it is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Registration {
    /// The folder of all records. It must exist.
    pub folder: PathBuf,
    /// The start of the record's name, which is the same for all of one plugin's.
    pub owner: String,
    pub plugin: String,
    pub workspace: String,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u64,
    pub plugin: String,
    pub workspace: String,
    pub jobs: Vec<Job>,
    #[serde(skip)]
    path: PathBuf,
}

/// A process that has left its plugin's process group, with its descendants.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub pid: i32,
    pub command: String,
    pub processes: usize,
}

/// The records of the keepers that are running, for one owner or for all.
pub fn list(folder: &Path, owner: Option<&str>) -> Vec<Record> {
    let read = |path: PathBuf| {
        let file = File::open(&path).ok()?;
        if file.try_lock_shared().is_ok() {
            let _ = fs::remove_file(&path);
            return None;
        }
        // A record is rewritten in place, so the end of a longer one may follow it.
        let mut records =
            serde_json::Deserializer::from_reader(io::BufReader::new(file)).into_iter();
        let unreadable = || Record::new(String::new(), String::new());
        let record = records
            .next()
            .and_then(Result::ok)
            .unwrap_or_else(unreadable);
        Some(Record { path, ..record })
    };
    let is_wanted = |path: &PathBuf| {
        let name = name_of(path);
        name.ends_with(".json") && owner.is_none_or(|owner| name.starts_with(owner))
    };
    children(folder)
        .into_iter()
        .filter(is_wanted)
        .filter_map(read)
        .collect()
}

/// Stops those keepers and all that is under them, and waits until they have gone.
pub fn stop(records: &[Record]) -> Result<(), Error> {
    let mut locks = Vec::new();
    for record in records {
        match File::open(&record.path).and_then(|file| fs::remove_file(&record.path).map(|()| file))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            file => locks.push((file.at(&record.path)?, record)),
        }
    }
    let deadline = Instant::now() + STOP_TIMEOUT;
    for (file, record) in locks {
        if lock_by(deadline, || file.try_lock_shared()).is_err() {
            let cause = format!(
                "the processes of plugin {:?} have been told to stop, and are still running",
                record.plugin
            );
            return Err(Error::new(ErrorKind::TimedOut, cause));
        }
    }
    Ok(())
}

impl Record {
    fn new(plugin: String, workspace: String) -> Self {
        Self {
            version: FORMAT_VERSION,
            plugin,
            workspace,
            jobs: Vec::new(),
            path: PathBuf::new(),
        }
    }
}

/// A keeper's hold on its own record.
pub(crate) struct OwnRecord {
    file: File,
    record: Record,
    registration: Registration,
}

impl OwnRecord {
    pub fn create(registration: Registration) -> io::Result<Self> {
        let staged = tempfile::Builder::new()
            .prefix(&registration.owner)
            .tempfile_in(&registration.folder)?;
        let record = Record {
            path: staged.path().with_extension("json"),
            ..Record::new(registration.plugin.clone(), registration.workspace.clone())
        };
        staged.as_file().lock()?;
        staged
            .as_file()
            .write_all_at(&serde_json::to_vec(&record)?, 0)?;
        Ok(Self {
            file: staged.persist(&record.path)?,
            record,
            registration,
        })
    }

    pub fn is_removed(&self) -> bool {
        // NFS keeps an open file under another name.
        self.file.metadata().is_ok_and(|it| it.nlink() == 0) || !self.record.path.exists()
    }

    pub fn set_jobs(&mut self, jobs: Vec<Job>) {
        if self.record.jobs != jobs {
            self.record.jobs = jobs;
            let json = serde_json::to_vec(&self.record).unwrap_or_default();
            let _ = self.file.write_all_at(&json, 0);
            let _ = self.file.set_len(json.len() as u64);
        }
    }

    /// How many processes the same plugin has in jobs under its other keepers.
    pub fn processes_elsewhere(&self) -> usize {
        let records = list(&self.registration.folder, Some(&self.registration.owner));
        let others = records.iter().filter(|it| it.path != self.record.path);
        others
            .flat_map(|it| &it.jobs)
            .map(|job| job.processes)
            .sum()
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.record.path);
    }
}
