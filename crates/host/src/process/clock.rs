//! Counts the time of overlapping calls, so that each pays only for its own.
//!
//! A worker has one thread. While that is free, every call that has begun is waiting for something
//! of its own, and pays. While it is busy, only the call that holds it pays. The worker says when a
//! call takes the thread and when it first lets go. After that, nobody knows whose code is running,
//! so the host keeps sending probes, and while one goes unanswered the call with the most time left
//! pays. A call that is alone needs none of this, and pays for all of its time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const PROBE_INTERVAL: Duration = Duration::from_millis(20);
/// How long a call that is out of time gets to heed its `AbortSignal`, and so keep its process.
const GRACE: Duration = Duration::from_millis(500);
/// How long a cancelled call may go on holding the thread, if that holds up no call that has begun.
const CANCELLED_GRACE: Duration = Duration::from_secs(2);

pub struct Clock {
    calls: BTreeMap<u64, Account>,
    /// For how long, in all, the thread has been free.
    free: Duration,
    counted_until: Instant,
    /// The call that holds the thread, and since when.
    holder: Option<(u64, Instant)>,
    is_probing: bool,
    /// When [`tick`](Self::tick) is next to be called.
    pub due: Option<Instant>,
}

struct Account {
    limit: Duration,
    /// For how long the call has held the thread.
    held: Duration,
    /// What `free` was when the call began.
    began: Option<Duration>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Awaited,
    Cancelled(Instant),
    Overdue(Instant),
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Probe,
    /// The call is out of time.
    Abort(u64),
    /// It has not ended, but the process has other work, and is fit for it.
    Abandon(u64),
    Kill(u64),
}

impl Clock {
    pub fn new(now: Instant) -> Self {
        Self {
            calls: BTreeMap::new(),
            free: Duration::ZERO,
            counted_until: now,
            holder: None,
            is_probing: false,
            due: None,
        }
    }

    /// Whether a new call would have to wait for its turn.
    pub fn has_queue(&self) -> bool {
        !self.calls.is_empty() || self.is_probing
    }

    pub fn add(&mut self, id: u64, limit: Duration, now: Instant) {
        self.count(now);
        let is_queued = self.has_queue();
        let account = Account {
            limit,
            held: Duration::ZERO,
            began: (!is_queued).then_some(self.free),
            stage: Stage::Awaited,
        };
        self.calls.insert(id, account);
        self.tick_by(now + if is_queued { PROBE_INTERVAL } else { limit });
    }

    /// The call has begun, and holds the thread.
    pub fn begin(&mut self, id: u64, now: Instant) {
        self.count(now);
        if let Some(call) = self.calls.get_mut(&id) {
            call.began.get_or_insert(self.free);
            self.holder = Some((id, now));
        }
    }

    /// Whoever held the thread has let go.
    pub fn release(&mut self, now: Instant) {
        self.count(now);
        self.holder = None;
    }

    pub fn end_probe(&mut self, now: Instant) {
        self.release(now);
        self.is_probing = false;
    }

    pub fn cancel(&mut self, id: u64, now: Instant) {
        if let Some(call) = self.calls.get_mut(&id) {
            call.stage = Stage::Cancelled(now);
            self.tick_by(now + PROBE_INTERVAL);
        }
    }

    pub fn remove(&mut self, id: u64, now: Instant) {
        self.release(now);
        self.calls.remove(&id);
    }

    pub fn tick(&mut self, now: Instant) -> Vec<Action> {
        // The oldest call waits for no other, whatever the worker says.
        if let Some(oldest) = self.calls.values_mut().next() {
            oldest.began.get_or_insert(self.free);
        }
        if self.is_probing && self.holder.is_none() {
            let begun = self.calls.iter().filter(|(_, call)| call.began.is_some());
            let richest = begun.max_by_key(|(_, call)| call.left(self.free));
            self.holder = richest.map(|(id, _)| (*id, now));
        }
        self.count(now);
        let ids: Vec<_> = self.calls.keys().copied().collect();
        let mut actions: Vec<_> = ids
            .into_iter()
            .filter_map(|id| self.judge(id, now))
            .collect();

        self.due = match self.calls.values().next() {
            None => None,
            Some(only)
                if self.calls.len() == 1 && only.stage == Stage::Awaited && !self.is_probing =>
            {
                Some(now + only.left(self.free))
            }
            Some(_) => {
                actions.extend((!self.is_probing).then_some(Action::Probe));
                self.is_probing = true;
                Some(now + PROBE_INTERVAL)
            }
        };
        actions
    }

    fn judge(&mut self, id: u64, now: Instant) -> Option<Action> {
        let (stage, is_spent) = (
            self.calls[&id].stage,
            self.calls[&id].left(self.free).is_zero(),
        );
        let holding_since = self.holder.filter(|it| it.0 == id).map(|it| it.1);
        let is_stuck = holding_since.is_some_and(|since| now - since >= GRACE / 2);
        let is_awaited = |call: &Account| call.stage == Stage::Awaited && call.began.is_some();
        let action = match (stage, holding_since) {
            (Stage::Awaited, _) if is_spent => {
                self.calls.get_mut(&id)?.stage = Stage::Overdue(now);
                Action::Abort(id)
            }
            (Stage::Overdue(at), _) if now - at < GRACE => return None,
            (Stage::Overdue(_), _) if is_stuck || self.calls.len() == 1 => Action::Kill(id),
            (Stage::Overdue(_), None) => Action::Abandon(id),
            (Stage::Cancelled(_), _) if is_spent && is_stuck => Action::Kill(id),
            (Stage::Cancelled(_), None) if is_spent => Action::Abandon(id),
            (Stage::Cancelled(at), Some(since))
                if now - at.max(since) >= CANCELLED_GRACE
                    && !self.calls.values().any(is_awaited) =>
            {
                Action::Kill(id)
            }
            _ => return None,
        };
        if action == Action::Abandon(id) {
            self.calls.remove(&id);
        }
        Some(action)
    }

    fn count(&mut self, now: Instant) {
        let time = now - self.counted_until;
        self.counted_until = now;
        match self.holder.and_then(|(id, _)| self.calls.get_mut(&id)) {
            Some(holder) => holder.held += time,
            None if !self.is_probing => self.free += time,
            None => {}
        }
    }

    fn tick_by(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }
}

impl Account {
    fn left(&self, free: Duration) -> Duration {
        let waited = self.began.map_or(Duration::ZERO, |began| free - began);
        self.limit.saturating_sub(self.held + waited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A clock, and a worker that is either free or silent.
    struct Scene {
        clock: Clock,
        start: Instant,
        now: Instant,
    }

    impl Scene {
        fn new(limits: &[u64]) -> Self {
            let now = Instant::now();
            let mut clock = Clock::new(now);
            for (limit, id) in limits.iter().zip(1..) {
                clock.add(id, Duration::from_secs(*limit), now);
            }
            let start = now;
            Self { clock, start, now }
        }

        fn begin_and_wait(&mut self, id: u64) {
            self.clock.begin(id, self.now);
            self.clock.release(self.now);
        }

        /// Returns each action but the probes, with the second in which it was taken.
        fn pass(&mut self, seconds: u64, is_free: bool) -> Vec<(u64, Action)> {
            let (end, mut actions) = (self.now + Duration::from_secs(seconds), Vec::new());
            while let Some(due) = self.clock.due.filter(|due| *due <= end) {
                self.now = due;
                for action in self.clock.tick(due) {
                    let second = (due - self.start).as_secs();
                    match action {
                        Action::Probe if is_free => self.clock.end_probe(due),
                        Action::Probe => {}
                        Action::Kill(_) => {
                            actions.push((second, action));
                            return actions;
                        }
                        _ => actions.push((second, action)),
                    }
                }
            }
            self.now = end;
            actions
        }
    }

    #[test]
    fn a_call_that_is_alone_pays_for_all_of_its_time() {
        for is_free in [false, true] {
            let actions = Scene::new(&[3]).pass(9, is_free);
            assert_eq!(actions, [(3, Action::Abort(1)), (3, Action::Kill(1))]);
        }
    }

    #[test]
    fn nobody_pays_for_the_work_of_another() {
        // The second is waiting for something, and the third for its turn.
        let mut scene = Scene::new(&[60, 10, 10]);
        scene.begin_and_wait(2);
        assert_eq!(scene.pass(50, false), []);
        scene.clock.remove(1, scene.now);
        scene.clock.end_probe(scene.now);
        scene.begin_and_wait(3);
        assert_eq!(scene.pass(9, true), []);
    }

    #[test]
    fn a_call_that_never_lets_go_pays_though_another_has_more_time() {
        let mut scene = Scene::new(&[60, 2]);
        scene.clock.begin(2, scene.now);
        let actions = scene.pass(9, false);
        assert_eq!(actions, [(2, Action::Abort(2)), (2, Action::Kill(2))]);
    }

    #[test]
    fn a_call_that_never_ends_does_not_take_others_with_it() {
        let mut scene = Scene::new(&[60, 2]);
        scene.begin_and_wait(2);
        let actions = scene.pass(9, true);
        assert_eq!(actions, [(2, Action::Abort(2)), (2, Action::Abandon(2))]);
    }

    #[test]
    fn a_cancelled_call_is_stopped_only_if_it_holds_the_thread() {
        for (is_free, has_neighbour, expected) in [
            (true, false, (30, Action::Abandon(1))),
            (false, false, (2, Action::Kill(1))),
            (false, true, (30, Action::Kill(1))),
        ] {
            let mut scene = Scene::new(&[30, 10]);
            if has_neighbour {
                scene.begin_and_wait(2);
            }
            scene.clock.cancel(1, scene.now);
            assert_eq!(scene.pass(35, is_free), [expected]);
        }
    }
}
