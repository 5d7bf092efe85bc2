//! Passes on what a worker sends and prints.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use clinch_base::protocol::{Emitted, Failure, Reply, ReplyKind};
use clinch_base::{Error, ErrorKind, Event};
use serde::de::DeserializeOwned;

use super::calls::Calls;
use super::rate_limit::{BURST_MIB, MIB_PER_SECOND, RateLimit};
use super::{Identity, Supervisor};

pub struct Messages {
    pub supervisor: Arc<Supervisor>,
    pub identity: Arc<Identity>,
    pub calls: Arc<Calls>,
    rate_limit: Mutex<RateLimit>,
    has_overflowed: AtomicBool,
}

/// An error that the plugin left uncaught, and the last request that it had read.
pub type LastWords = (Failure, u64);

impl Messages {
    pub fn new(supervisor: Arc<Supervisor>, identity: Arc<Identity>, calls: Arc<Calls>) -> Self {
        Self {
            supervisor,
            identity,
            calls,
            rate_limit: Mutex::new(RateLimit::new()),
            has_overflowed: AtomicBool::new(false),
        }
    }

    pub fn print(&self, line: String) {
        if self.admits(&line) {
            (self.supervisor.listener)(Event::output(self.identity.label(), line));
        }
    }

    pub fn dispatch(&self, line: &str) -> serde_json::Result<Option<LastWords>> {
        let Reply { kind, id, body } = serde_json::from_str(line)?;
        let failure = || serde_json::from_str::<Failure>(body.get());
        match kind {
            ReplyKind::Result => self.calls.answer(id, Ok(body.to_owned())),
            ReplyKind::Failure => self.calls.answer(id, Err(failure()?.into())),
            ReplyKind::Crash => return Ok(Some((failure()?, id))),
            ReplyKind::Gap => self.supervisor.note_gap(serde_json::from_str(body.get())?),
            _ if !self.admits(body.get()) => {}
            ReplyKind::Inspector => {
                if let Some(debugging) = &self.supervisor.debugging {
                    (debugging.announce)(
                        &self.identity.label(),
                        &serde_json::from_str::<String>(body.get())?,
                    );
                }
            }
            ReplyKind::Access => self
                .supervisor
                .note_access(&self.identity, serde_json::from_str(body.get())?),
            ReplyKind::Update => {
                if let Some(listener) = self.calls.update_listener(id)
                    && let Some(update) = self.parse_or_warn(body.get())
                {
                    listener(update);
                }
            }
            ReplyKind::Dropped => {
                self.warn_of_dropped(&serde_json::from_str::<String>(body.get())?)
            }
            ReplyKind::Event => {
                if let Some(Emitted { name, payload }) = self.parse_or_warn(body.get()) {
                    (self.supervisor.listener)(Event::emitted(
                        self.identity.label(),
                        name,
                        payload,
                    ));
                }
            }
        }
        Ok(None)
    }

    fn admits(&self, text: &str) -> bool {
        let is_admitted = self.rate_limit.lock().unwrap().spend(text.len());
        if !is_admitted && !self.has_overflowed.swap(true, Ordering::Relaxed) {
            let cause = format!(
                "its output, logs and events are over the limit of {BURST_MIB} MiB and then {MIB_PER_SECOND} MiB a second; the excess is dropped"
            );
            self.supervisor
                .warn(Error::new(ErrorKind::Unsendable, cause).about(&self.identity.label()));
        }
        is_admitted
    }

    fn parse_or_warn<T: DeserializeOwned>(&self, body: &str) -> Option<T> {
        serde_json::from_str(body)
            .map_err(|error| self.warn_of_dropped(&error.to_string()))
            .ok()
    }

    fn warn_of_dropped(&self, cause: &str) {
        let cause = format!(
            "an update or event from {:?} was dropped: {cause}",
            self.identity.label()
        );
        self.supervisor
            .warn(Error::new(ErrorKind::Unsendable, cause));
    }
}
