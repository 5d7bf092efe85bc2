//! Tells whether a file has changed, without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// A file's times come from a clock that may be a tick behind, or be cut to whole seconds.
const CLOCK_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// It changes when the file is written, replaced, made or removed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp(Option<(u64, u64, i64, i64)>);

impl Stamp {
    pub fn of(path: impl AsRef<Path>) -> Self {
        let metadata = path.as_ref().metadata().ok();
        Self(metadata.map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec())))
    }

    pub fn is_missing(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the file surely had this stamp at that time already. One that is missing counts.
    pub fn is_older_than(&self, time: SystemTime) -> bool {
        self.0.is_none_or(|(_, _, seconds, nanoseconds)| {
            let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
            let tick = match nanoseconds {
                0 => COARSE_TICK,
                _ => CLOCK_TICK,
            };
            changed + tick < time.duration_since(UNIX_EPOCH).unwrap_or_default()
        })
    }
}
