//! The lock that every Cline process takes to write the settings: a folder beside the file, which
//! is filled under another name and then renamed, since a rename fails onto a folder that is not empty.

use std::io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, NotADirectory};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{fs, io, process, thread};

use clinch_base::Error;
use clinch_base::files::{At, remove};

const RETRY: Duration = Duration::from_millis(25);
const STALE_AFTER: Duration = Duration::from_secs(10);
/// This is longer than `STALE_AFTER`, so that a lock whose holder has just died is outlasted.
const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Lock {
    folder: PathBuf,
    token: String,
}

impl Lock {
    /// Takes the lock on `file`, and blocks until it is free.
    pub fn take(file: &Path) -> Result<Self, Error> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let now = now.unwrap_or_default().as_millis();
        let lock = Self {
            folder: file.with_added_extension("lock"),
            token: format!("{}.{now}.{}", process::id(), uuid::Uuid::new_v4()),
        };
        let start = Instant::now();
        while !lock.attempt().at(file)? {
            if start.elapsed() > TIMEOUT {
                let cause = "another program holds this lock; try again, or delete it";
                return Err(Error::file(&lock.folder, cause));
            }
            lock.break_if_stale();
            thread::sleep(RETRY);
        }
        Ok(lock)
    }

    /// Returns false once another writer has broken the lock as stale, as it may while this process
    /// is suspended.
    pub fn is_held(&self) -> bool {
        self.owner_in(&self.folder).exists()
    }

    /// Tries once to take the lock. The folder is made afresh each time, because its age will be
    /// the lock's.
    fn attempt(&self) -> io::Result<bool> {
        let staged = self.beside("tmp");
        let outcome = fs::create_dir(&staged)
            .and_then(|()| fs::write(self.owner_in(&staged), &self.token))
            .and_then(|()| fs::rename(&staged, &self.folder));
        let _ = remove(&staged);
        match outcome {
            Err(error)
                if [AlreadyExists, DirectoryNotEmpty, NotADirectory].contains(&error.kind()) =>
            {
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    fn break_if_stale(&self) {
        let made = self
            .folder
            .symlink_metadata()
            .and_then(|lock| lock.modified());
        let is_stale = made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age >= STALE_AFTER));
        let aside = self.beside("stale");
        if is_stale && fs::rename(&self.folder, &aside).is_ok() {
            let _ = remove(&aside);
        }
    }

    fn beside(&self, purpose: &str) -> PathBuf {
        self.folder
            .with_added_extension(format!("{purpose}.{}", self.token))
    }

    fn owner_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("owner.{}", self.token))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Both calls fail, as they should, if another writer now holds the lock.
        let _ = fs::remove_file(self.owner_in(&self.folder));
        let _ = fs::remove_dir(&self.folder);
    }
}
