//! The calls that one worker process has yet to answer.

use std::collections::HashMap;
use std::mem;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use clinch_base::error::Phase;
use clinch_base::protocol::{Failure, FailureKind, MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB, Request};
use clinch_base::{Error, ErrorKind, json};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::timeout_at;

use super::clock::{Action, Clock};
use super::monitor::End;

pub type OnUpdate = Arc<dyn Fn(Value) + Send + Sync>;
pub type Answer = Result<Box<RawValue>, CallError>;

pub enum CallError {
    Failed(Error),
    /// The process died before it began the call, so it is safe to send again.
    NotStarted(Error),
}

impl CallError {
    pub fn into_error(self) -> Error {
        let (Self::Failed(error) | Self::NotStarted(error)) = self;
        error
    }
}

pub struct Calls {
    outgoing: mpsc::UnboundedSender<Vec<Bytes>>,
    state: Mutex<State>,
    /// Is notified when a call is sent.
    pub sent: Notify,
    /// Is notified when the clock is due sooner than it was.
    rescheduled: Notify,
    /// A cancelled call that stands at a breakpoint is not stuck.
    is_debugged: bool,
}

struct State {
    /// Every request takes the next id, so an id is also a count of the requests sent.
    last_id: u64,
    pending: HashMap<u64, Pending>,
    clock: Clock,
    /// Why the process died, once it has.
    death: Option<Error>,
    /// Whether it was ended on purpose, and nobody has asked that yet.
    is_excused: bool,
}

struct Pending {
    /// `None` once the call has been cancelled.
    answer: Option<oneshot::Sender<Answer>>,
    on_update: Option<OnUpdate>,
    phase: Phase,
    limit: Duration,
    /// Whether the worker is to say when the call begins, and has not.
    is_queued: bool,
    is_overdue: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    id: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_queued: bool,
    #[serde(flatten)]
    request: &'a Request<'a>,
}

impl Calls {
    pub fn new(outgoing: mpsc::UnboundedSender<Vec<Bytes>>, is_debugged: bool) -> Self {
        Self {
            outgoing,
            state: Mutex::new(State {
                last_id: 0,
                pending: HashMap::new(),
                clock: Clock::new(Instant::now()),
                death: None,
                is_excused: false,
            }),
            sent: Notify::new(),
            rescheduled: Notify::new(),
            is_debugged,
        }
    }

    pub fn add(
        &self,
        phase: &Phase,
        request: &Request,
        limit: Duration,
        on_update: Option<OnUpdate>,
    ) -> Result<(u64, oneshot::Receiver<Answer>), CallError> {
        let mut state = self.state.lock().unwrap();
        if let Some(death) = &state.death {
            return Err(CallError::NotStarted(death.clone()));
        }
        let is_queued = state.clock.has_queue();
        let id = (self.send(&mut state, request, is_queued)).map_err(CallError::Failed)?;
        let (answer, receiver) = oneshot::channel();
        let pending = Pending {
            answer: Some(answer),
            on_update,
            phase: phase.clone(),
            limit,
            is_queued,
            is_overdue: false,
        };
        state.pending.insert(id, pending);
        self.reschedule(&mut state, |clock, now| clock.add(id, limit, now));
        self.sent.notify_one();
        Ok((id, receiver))
    }

    /// Fires the call's `AbortSignal`, if it is still running. Its time limit stays in force.
    pub fn cancel(&self, id: u64) {
        let mut state = self.state.lock().unwrap();
        let Some(pending) = state.pending.get_mut(&id) else {
            return;
        };
        (pending.answer, pending.on_update) = (None, None);
        self.abort(&mut state, id, "the call was cancelled");
        match self.is_debugged {
            true => drop(state.remove(id)),
            false => self.reschedule(&mut state, |clock, now| clock.cancel(id, now)),
        }
    }

    pub fn note_beginning(&self, id: u64) {
        let mut state = self.state.lock().unwrap();
        if (state.pending.get_mut(&id)).is_some_and(|it| mem::take(&mut it.is_queued)) {
            state.clock.begin(id, Instant::now());
        }
    }

    pub fn note_waiting(&self) {
        self.state.lock().unwrap().clock.release(Instant::now());
    }

    pub fn note_probed(&self) {
        self.state.lock().unwrap().clock.end_probe(Instant::now());
    }

    pub fn answer(&self, id: u64, answer: Answer) {
        if let Some(pending) = self.state.lock().unwrap().remove(id) {
            pending.finish(answer);
        }
    }

    pub fn update_listener(&self, id: u64) -> Option<OnUpdate> {
        let state = self.state.lock().unwrap();
        state.pending.get(&id)?.on_update.clone()
    }

    pub fn are_awaited(&self) -> bool {
        let state = self.state.lock().unwrap();
        state.pending.values().any(|it| it.answer.is_some())
    }

    pub fn are_queued(&self) -> bool {
        let state = self.state.lock().unwrap();
        state.pending.values().any(|it| it.is_queued)
    }

    pub fn is_dead(&self) -> bool {
        self.state.lock().unwrap().death.is_some()
    }

    /// Whether the process was ended on purpose. That excuses one restart.
    pub fn take_excuse(&self) -> bool {
        mem::take(&mut self.state.lock().unwrap().is_excused)
    }

    /// Enforces the time limits, until one of them calls for the end of the process.
    pub async fn keep_time(&self) -> End {
        loop {
            let due = self.state.lock().unwrap().clock.due;
            let Some(due) = due else {
                self.rescheduled.notified().await;
                continue;
            };
            let waiting = timeout_at(due.into(), self.rescheduled.notified());
            if waiting.await.is_err()
                && let Some(end) = self.tick()
            {
                return end;
            }
        }
    }

    fn tick(&self) -> Option<End> {
        let mut state = self.state.lock().unwrap();
        for action in state.clock.tick(Instant::now()) {
            match action {
                Action::Probe => drop(self.send(&mut state, &Request::Probe, false)),
                Action::Abort(id) => {
                    let pending = state.pending.get_mut(&id)?;
                    pending.is_overdue = true;
                    let cause = pending.timed_out().to_string();
                    self.abort(&mut state, id, &cause);
                }
                Action::Abandon(id) => {
                    let pending = state.pending.remove(&id)?;
                    let error = CallError::Failed(pending.timed_out());
                    pending.finish(Err(error));
                }
                Action::Kill(id) => {
                    let pending = state.pending.get(&id)?;
                    let phase = &pending.phase;
                    return Some(match pending.answer {
                        Some(_) => End::Killed(format!("its {phase} {}", pending.timed_out())),
                        None => End::Cancelled(phase.clone()),
                    });
                }
            }
        }
        None
    }

    /// Fails every call, now and later. `may_have_begun` is given a call's id, and whether it still
    /// counts as queued. Returns whether any call was running.
    pub fn fail_all(
        &self,
        death: &Error,
        is_excused: bool,
        may_have_begun: impl Fn(u64, bool) -> bool,
    ) -> bool {
        let mut state = self.state.lock().unwrap();
        (state.death, state.is_excused) = (Some(death.clone()), is_excused);
        let mut pending = Vec::from_iter(state.pending.drain());
        // They are sent again in the order in which they are woken.
        pending.sort_by_key(|(id, _)| *id);
        let mut was_running = false;
        for (id, call) in pending {
            let has_begun = may_have_begun(id, call.is_queued);
            was_running |= has_begun && call.answer.is_some();
            call.finish(Err(match has_begun {
                true => CallError::Failed(death.clone()),
                false => CallError::NotStarted(death.clone()),
            }));
        }
        was_running
    }

    fn reschedule(&self, state: &mut State, change: impl FnOnce(&mut Clock, Instant)) {
        let before = state.clock.due;
        change(&mut state.clock, Instant::now());
        if state.clock.due != before {
            self.rescheduled.notify_one();
        }
    }

    fn abort(&self, state: &mut State, id: u64, reason: &str) {
        let _ = self.send(state, &Request::Abort { id, reason }, false);
    }

    fn send(&self, state: &mut State, request: &Request, is_queued: bool) -> Result<u64, Error> {
        let unsendable = |cause| {
            Error::new(
                ErrorKind::Unsendable,
                format!("the request cannot be sent: {cause}"),
            )
        };
        let id = state.last_id + 1;
        let envelope = Envelope {
            id,
            is_queued,
            request,
        };
        let line = json::to_line(&envelope, &request.texts());
        let line = line.map_err(|error| unsendable(error.to_string()))?;
        if line.iter().map(Bytes::len).sum::<usize>() > MAX_MESSAGE_BYTES {
            return Err(unsendable(format!(
                "it is over the limit of {MAX_MESSAGE_MIB} MiB"
            )));
        }
        state.last_id = id;
        // If nobody is writing any more, `fail_all` is about to fail the call.
        let _ = self.outgoing.send(line);
        Ok(id)
    }
}

impl State {
    fn remove(&mut self, id: u64) -> Option<Pending> {
        let pending = self.pending.remove(&id)?;
        self.clock.remove(id, Instant::now());
        Some(pending)
    }
}

impl Pending {
    fn timed_out(&self) -> Error {
        let cause = format!("timed out after {} s", self.limit.as_secs_f64());
        Error::new(ErrorKind::TimedOut, cause)
    }

    /// However a call ends once it is out of time, it has timed out.
    fn finish(self, mut answer: Answer) {
        if self.is_overdue {
            answer = Err(CallError::Failed(self.timed_out()));
        }
        if let Some(caller) = self.answer {
            let _ = caller.send(answer);
        }
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        let message = &failure.message;
        let (kind, cause) = match failure.kind {
            FailureKind::Threw => (ErrorKind::Threw, message.clone()),
            FailureKind::InvalidInput => {
                (ErrorKind::InvalidInput, format!("invalid input: {message}"))
            }
            FailureKind::Unsendable => (
                ErrorKind::Unsendable,
                format!("the result cannot be sent: {message}"),
            ),
        };
        Self::Failed(Error::from_failure(kind, cause, &failure))
    }
}
