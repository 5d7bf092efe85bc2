//! Spaces out the restarts of a plugin or an MCP server that keeps dying.

use std::time::{Duration, Instant};

const FREE_RESTARTS: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Backoff {
    /// The number of restarts since the process last answered a call, even with an error.
    restarts: u32,
    not_before: Option<Instant>,
}

impl Backoff {
    /// Counts a restart, or says how long it is until the next may be.
    pub fn restart(&mut self, now: Instant) -> Result<(), Duration> {
        if let Some(due) = self.not_before.filter(|due| *due > now) {
            return Err(due - now);
        }
        self.restarts = self.restarts.saturating_add(1);
        let doublings = self.restarts.checked_sub(FREE_RESTARTS);
        self.not_before =
            doublings.map(|count| now + LONGEST_WAIT.min(FIRST_WAIT * (1 << count.min(16))));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_a_minute() {
        let (mut backoff, mut now, mut waits) = (Backoff::default(), Instant::now(), Vec::new());
        for _ in 0..11 {
            let wait = backoff.restart(now).err().unwrap_or_default();
            now += wait;
            assert!(wait.is_zero() || backoff.restart(now).is_ok());
            waits.push(wait.as_secs());
        }
        assert_eq!(waits, [0, 0, 0, 1, 2, 4, 8, 16, 32, 60, 60]);
    }
}
