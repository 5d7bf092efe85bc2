//! The calls that one worker process has yet to answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use clinch_base::protocol::{Failure, FailureKind, MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB, Request};
use clinch_base::{Error, ErrorKind};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{Notify, mpsc, oneshot};

pub type OnUpdate = Arc<dyn Fn(Value) + Send + Sync>;
pub type Answer = Result<Box<RawValue>, CallError>;

pub enum CallError {
    Failed(Error),
    /// The process died before it read the request, so it is safe to send again.
    NotStarted(Error),
}

impl CallError {
    pub fn into_error(self) -> Error {
        let (Self::Failed(error) | Self::NotStarted(error)) = self;
        error
    }
}

pub struct Calls {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    state: Mutex<State>,
    /// Is notified when a call begins.
    pub began: Notify,
}

#[derive(Default)]
struct State {
    /// Every request takes the next id, so an id is also a count of the requests sent.
    last_id: u64,
    pending: HashMap<u64, Pending>,
    /// Why the process died, once it has.
    death: Option<Error>,
}

struct Pending {
    answer: oneshot::Sender<Answer>,
    on_update: Option<OnUpdate>,
}

#[derive(Serialize)]
struct Envelope<'a> {
    id: u64,
    #[serde(flatten)]
    request: &'a Request<'a>,
}

impl Calls {
    pub fn new(outgoing: mpsc::UnboundedSender<Vec<u8>>) -> Self {
        Self {
            outgoing,
            state: Mutex::default(),
            began: Notify::new(),
        }
    }

    pub fn begin(
        &self,
        request: &Request,
        on_update: Option<OnUpdate>,
    ) -> Result<(u64, oneshot::Receiver<Answer>), CallError> {
        let mut state = self.state.lock().unwrap();
        if let Some(death) = &state.death {
            return Err(CallError::NotStarted(death.clone()));
        }
        let id = self.send(&mut state, request).map_err(CallError::Failed)?;
        let (answer, receiver) = oneshot::channel();
        state.pending.insert(id, Pending { answer, on_update });
        self.began.notify_one();
        Ok((id, receiver))
    }

    /// Fires the call's `AbortSignal`, if it is still running.
    pub fn abort(&self, id: u64, reason: &str) {
        let mut state = self.state.lock().unwrap();
        if state.pending.contains_key(&id) {
            let _ = self.send(&mut state, &Request::Abort { id, reason });
        }
    }

    pub fn forget(&self, id: u64) {
        self.state.lock().unwrap().pending.remove(&id);
    }

    pub fn answer(&self, id: u64, answer: Answer) {
        if let Some(pending) = self.state.lock().unwrap().pending.remove(&id) {
            let _ = pending.answer.send(answer);
        }
    }

    pub fn update_listener(&self, id: u64) -> Option<OnUpdate> {
        self.state
            .lock()
            .unwrap()
            .pending
            .get(&id)?
            .on_update
            .clone()
    }

    pub fn are_running(&self) -> bool {
        !self.state.lock().unwrap().pending.is_empty()
    }

    pub fn is_dead(&self) -> bool {
        self.state.lock().unwrap().death.is_some()
    }

    /// Fails every call, now and later. `last_read` is the last request that the process is known
    /// to have read. Returns whether any call was running.
    pub fn fail_all(&self, death: &Error, last_read: Option<u64>) -> bool {
        let mut state = self.state.lock().unwrap();
        state.death = Some(death.clone());
        let mut was_running = false;
        for (id, pending) in state.pending.drain() {
            let started = last_read.is_none_or(|last| id <= last);
            let kind = if started {
                CallError::Failed
            } else {
                CallError::NotStarted
            };
            let _ = pending.answer.send(Err(kind(death.clone())));
            was_running |= started;
        }
        was_running
    }

    fn send(&self, state: &mut State, request: &Request) -> Result<u64, Error> {
        let unsendable = |cause| {
            Error::new(
                ErrorKind::Unsendable,
                format!("the request cannot be sent: {cause}"),
            )
        };
        let id = state.last_id + 1;
        let line = serde_json::to_vec(&Envelope { id, request });
        let mut line = line.map_err(|error| unsendable(error.to_string()))?;
        if line.len() > MAX_MESSAGE_BYTES {
            return Err(unsendable(format!(
                "it is over the limit of {MAX_MESSAGE_MIB} MiB"
            )));
        }
        line.push(b'\n');
        state.last_id = id;
        // If nobody is writing any more, `fail_all` is about to fail the call.
        let _ = self.outgoing.send(line);
        Ok(id)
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
