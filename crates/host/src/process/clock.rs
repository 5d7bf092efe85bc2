//! Counts the time of overlapping calls, so that each pays only for its own.
//!
//! A worker has one thread. While that is free, every call that has begun is waiting for something
//! of its own, and pays. While it is busy, only the call that holds it pays. The worker says when a
//! call takes the thread and when it first lets go. After that, nobody knows whose code is running,
//! so the host keeps sending probes, and the time for which they go unanswered is a debt of all the
//! calls that have begun. They run out of time together once it is more than they have left between
//! them, since only then has one certainly overrun. A call that is alone pays for all of its time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const PROBE_INTERVAL: Duration = Duration::from_millis(20);
/// How long a call that is out of time gets to heed its `AbortSignal`, and so keep its process.
const GRACE: Duration = Duration::from_millis(500);
/// How long a cancelled call may go on holding the thread, if that holds up no call that has begun.
const CANCELLED_GRACE: Duration = Duration::from_secs(2);
/// How far the debt may pass the most that one call has left. Otherwise a plugin with many calls
/// could stay stuck for the sum of their limits.
const MAX_SHARED_CREDIT: Duration = Duration::from_secs(60);

pub struct Clock {
    calls: BTreeMap<u64, Account>,
    totals: Totals,
    /// The unclaimed time that no call that has ended could have used.
    debt: Duration,
    counted_until: Instant,
    /// The call that is known to hold the thread.
    holder: Option<u64>,
    /// When the thread was last known to be free, or to change hands.
    busy_since: Instant,
    is_probing: bool,
    /// When [`tick`](Self::tick) is next to be called.
    pub due: Option<Instant>,
}

/// For how long, in all, the thread has been in each state.
#[derive(Clone, Copy, Default)]
struct Totals {
    free: Duration,
    /// Busy for nobody knows whom.
    unclaimed: Duration,
}

struct Account {
    limit: Duration,
    /// For how long the call has held the thread.
    held: Duration,
    /// The totals when the call began.
    began: Option<Totals>,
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
            totals: Totals::default(),
            debt: Duration::ZERO,
            counted_until: now,
            holder: None,
            busy_since: now,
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
            began: (!is_queued).then_some(self.totals),
            stage: Stage::Awaited,
        };
        self.calls.insert(id, account);
        self.tick_by(now + if is_queued { PROBE_INTERVAL } else { limit });
    }

    /// The call has begun, and holds the thread.
    pub fn begin(&mut self, id: u64, now: Instant) {
        self.count(now);
        if let Some(call) = self.calls.get_mut(&id) {
            call.began.get_or_insert(self.totals);
            (self.holder, self.busy_since) = (Some(id), now);
        }
    }

    /// Whoever held the thread has let go.
    pub fn release(&mut self, now: Instant) {
        self.count(now);
        (self.holder, self.busy_since) = (None, now);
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
        self.close(id);
    }

    pub fn tick(&mut self, now: Instant) -> Vec<Action> {
        // The oldest call waits for no other, whatever the worker says.
        if let Some(oldest) = self.calls.values_mut().next() {
            oldest.began.get_or_insert(self.totals);
        }
        self.count(now);
        let is_overdrawn = self.credit().is_zero();
        let ids: Vec<_> = self.calls.keys().copied().collect();
        let mut actions: Vec<_> = ids
            .into_iter()
            .filter_map(|id| self.judge(id, is_overdrawn, now))
            .collect();

        self.due = match self.calls.values().next() {
            None => None,
            Some(only)
                if self.calls.len() == 1 && only.stage == Stage::Awaited && !self.is_probing =>
            {
                Some(now + self.credit())
            }
            Some(_) => {
                if !self.is_probing {
                    actions.push(Action::Probe);
                    self.is_probing = true;
                    if self.holder.is_none() {
                        self.busy_since = now;
                    }
                }
                Some(now + PROBE_INTERVAL)
            }
        };
        actions
    }

    fn judge(&mut self, id: u64, is_overdrawn: bool, now: Instant) -> Option<Action> {
        let call = self.calls.get(&id).filter(|it| it.began.is_some())?;
        let is_spent = is_overdrawn || call.left(self.totals).is_zero();
        if call.stage == Stage::Awaited {
            is_spent.then_some(())?;
            self.calls.get_mut(&id)?.stage = Stage::Overdue(now);
            return Some(Action::Abort(id));
        }
        let is_awaited = |call: &Account| call.stage == Stage::Awaited && call.began.is_some();
        let is_any_awaited = self.calls.values().any(is_awaited);
        let may_hold = (self.holder).map_or(self.is_probing && !is_any_awaited, |it| it == id);
        let must_be_killed =
            may_hold && now - self.busy_since >= GRACE / 2 || self.calls.len() == 1;
        let is_over = match call.stage {
            Stage::Overdue(at) => now - at >= GRACE,
            Stage::Cancelled(at)
                if may_hold
                    && !is_any_awaited
                    && now - at.max(self.busy_since) >= CANCELLED_GRACE =>
            {
                return Some(Action::Kill(id));
            }
            Stage::Cancelled(_) | Stage::Awaited => is_spent,
        };
        if is_over && must_be_killed {
            return Some(Action::Kill(id));
        }
        (is_over && !may_hold).then(|| {
            self.close(id);
            Action::Abandon(id)
        })
    }

    /// How much more debt the calls that have begun could account for.
    fn credit(&self) -> Duration {
        let begun = self.calls.values().filter(|call| call.began.is_some());
        let lefts = begun.map(|call| call.left(self.totals));
        let most = lefts.clone().max().unwrap_or_default();
        let sum = lefts.fold(Duration::ZERO, Duration::saturating_add);
        (sum.min(most.saturating_add(MAX_SHARED_CREDIT))).saturating_sub(self.debt)
    }

    /// A call that ends takes with it as much of the debt as it could have run up.
    fn close(&mut self, id: u64) {
        let Some(call) = self.calls.remove(&id) else {
            return;
        };
        let share = call
            .left(self.totals)
            .min(call.since(self.totals).unclaimed);
        let overlaps = self
            .calls
            .values()
            .map(|it| it.since(self.totals).unclaimed);
        self.debt = match self.debt.saturating_sub(share) {
            Duration::ZERO => Duration::ZERO,
            rest => rest.min(overlaps.max().unwrap_or_default()),
        };
    }

    fn count(&mut self, now: Instant) {
        let time = now - self.counted_until;
        self.counted_until = now;
        if let Some(holder) = self.holder.and_then(|id| self.calls.get_mut(&id)) {
            holder.held += time;
        } else if !self.is_probing {
            self.totals.free += time;
        } else if self.calls.values().any(|it| it.began.is_some()) {
            self.totals.unclaimed += time;
            self.debt += time;
        }
    }

    fn tick_by(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }
}

impl Account {
    fn left(&self, now: Totals) -> Duration {
        self.limit.saturating_sub(self.held + self.since(now).free)
    }

    /// The totals since the call began.
    fn since(&self, now: Totals) -> Totals {
        let began = self.began.unwrap_or(now);
        Totals {
            free: now.free - began.free,
            unclaimed: now.unclaimed - began.unclaimed,
        }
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
    fn calls_that_block_in_turn_run_out_only_when_one_must_have() {
        let mut scene = Scene::new(&[3, 3]);
        scene.begin_and_wait(2);
        assert_eq!(scene.pass(5, false), []);
        let actions = Vec::from_iter(scene.pass(2, false).into_iter().map(|it| it.1));
        assert_eq!(
            actions,
            [Action::Abort(1), Action::Abort(2), Action::Kill(1)]
        );
    }

    #[test]
    fn a_call_that_ends_takes_its_share_of_the_debt() {
        let mut scene = Scene::new(&[3, 3]);
        scene.begin_and_wait(2);
        assert_eq!(scene.pass(2, false), []);
        scene.clock.remove(1, scene.now);
        assert_eq!(scene.pass(2, false), []);
        assert_eq!(scene.pass(2, false).pop(), Some((5, Action::Kill(2))));
    }

    #[test]
    fn many_calls_do_not_let_a_plugin_stay_stuck() {
        let mut scene = Scene::new(&[30; 20]);
        (2..=20).for_each(|id| scene.begin_and_wait(id));
        assert_eq!(scene.pass(600, false).pop(), Some((90, Action::Kill(1))));
    }

    #[test]
    fn a_cancelled_call_is_stopped_unless_that_would_cost_another() {
        for (is_free, has_neighbour, expected) in [
            (true, false, (30, Action::Kill(1))),
            (false, false, (2, Action::Kill(1))),
            (true, true, (30, Action::Abandon(1))),
        ] {
            let mut scene = Scene::new(&[30, 50][..1 + usize::from(has_neighbour)]);
            if has_neighbour {
                scene.begin_and_wait(2);
            }
            scene.clock.cancel(1, scene.now);
            assert_eq!(scene.pass(35, is_free), [expected]);
        }
    }
}
