//! Bounds how much a worker's output, logs, events and updates can make the host do.

use std::time::Instant;

pub const BURST_MIB: i64 = 16;
pub const MIB_PER_SECOND: i64 = 1;
/// What a message costs besides its text, so that a flood of empty ones ends too.
const OVERHEAD_BYTES: i64 = 64;

/// A token bucket of bytes.
pub struct RateLimit {
    left: i64,
    since: Instant,
}

impl RateLimit {
    pub fn new() -> Self {
        Self {
            left: BURST_MIB << 20,
            since: Instant::now(),
        }
    }

    /// One message may overdraw it, so that a large one is not lost for its size alone.
    pub fn spend(&mut self, bytes: usize) -> bool {
        let now = Instant::now();
        let earned = (now - self.since).as_secs_f64() * (MIB_PER_SECOND << 20) as f64;
        let left = (self.left + earned as i64).min(BURST_MIB << 20);
        if left > 0 {
            (self.left, self.since) = (left - bytes as i64 - OVERHEAD_BYTES, now);
        }
        left > 0
    }
}
