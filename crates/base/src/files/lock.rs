//! Waits for a lock on a file, for a limited time.

use std::fs::TryLockError;
use std::thread::sleep;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(2);

/// Repeats `try_lock` for as long as someone else has the lock, and the deadline has not passed.
pub fn lock_by(
    deadline: Instant,
    mut try_lock: impl FnMut() -> Result<(), TryLockError>,
) -> Result<(), TryLockError> {
    loop {
        match try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(PAUSE),
            outcome => return outcome,
        }
    }
}
