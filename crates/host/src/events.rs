//! Sends events to a plugin's `onEvent` hook. Nobody waits for an observer, so each has a backlog.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::json::{self, Text, Tree};
use clinch_base::protocol::{Hook, MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB, Request};
use clinch_base::{Error, ErrorKind};
use futures::FutureExt;
use serde::de::IgnoredAny;
use tokio::sync::Semaphore;
use tokio::task::unconstrained;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::log::Pending;
use crate::process::{CallOptions, WorkerProcess};
use crate::worker::Worker;

const BACKLOG_BYTES: u32 = MAX_MESSAGE_BYTES as u32;
/// What a waiting event costs besides its text.
const OVERHEAD_BYTES: usize = 4 << 10;
/// How long a plugin gets for its backlog when its session ends.
const FINISH_TIMEOUT: Duration = Duration::from_secs(10);

/// One event, for all the plugins that observe it.
pub struct HookEvent {
    payload: Tree,
    history: Option<History>,
    size: usize,
}

/// A run's messages at one time. A process is sent them once, however many events have them.
#[derive(Clone)]
pub struct History {
    version: u64,
    messages: Text,
}

pub(crate) struct Backlog {
    room: Arc<Semaphore>,
    /// The version of the last history that room was taken for.
    history: AtomicU64,
    has_overflowed: AtomicBool,
    given_up: CancellationToken,
}

impl HookEvent {
    /// The worker puts the history's messages in the payload's `snapshot`.
    pub fn new(payload: Tree, history: Option<History>) -> Arc<Self> {
        let line = json::to_line(&payload, &payload.texts()).unwrap_or_default();
        Arc::new(Self {
            size: line.iter().map(|piece| piece.len()).sum(),
            payload,
            history,
        })
    }

    fn request_for(&self, process: &WorkerProcess) -> Request<'_> {
        let is_new =
            |it: &&History| process.history.swap(it.version, Ordering::Relaxed) != it.version;
        Request::Event {
            payload: &self.payload,
            has_history: self.history.is_some(),
            history: self.history.as_ref().filter(is_new).map(|it| &it.messages),
        }
    }
}

impl History {
    pub fn new(messages: Text) -> Self {
        static VERSIONS: AtomicU64 = AtomicU64::new(1);
        let version = VERSIONS.fetch_add(1, Ordering::Relaxed);
        Self { version, messages }
    }
}

impl Default for Backlog {
    fn default() -> Self {
        Self {
            room: Arc::new(Semaphore::new(BACKLOG_BYTES as usize)),
            history: AtomicU64::new(0),
            has_overflowed: AtomicBool::new(false),
            given_up: CancellationToken::new(),
        }
    }
}

impl Worker {
    /// Sends the event ahead of any later call to this plugin, and does not wait for the hook. A
    /// failure is a warning.
    pub fn observe(self: &Arc<Self>, event: &Arc<HookEvent>) {
        let is_new =
            |it: &&History| self.backlog.history.swap(it.version, Ordering::Relaxed) != it.version;
        let history = event.history.as_ref().filter(is_new);
        let size = event.size + history.map_or(0, |it| it.messages.as_str().len()) + OVERHEAD_BYTES;
        let size = size.min(BACKLOG_BYTES as usize) as u32;
        let Ok(room) = self.backlog.room.clone().try_acquire_many_owned(size) else {
            if !self.backlog.has_overflowed.swap(true, Ordering::Relaxed) {
                self.warn_of_events(format!(
                    "it is {MAX_MESSAGE_MIB} MiB of events behind, and misses some"
                ));
            }
            return;
        };
        let (worker, event) = (self.clone(), event.clone());
        let mut sending = Box::pin(async move {
            let _room = room;
            let request = |process: &WorkerProcess| event.request_for(process);
            let (options, unrecorded) = (CallOptions::default(), Pending::none());
            let call = worker.send::<IgnoredAny>(phase(), request, options, &unrecorded);
            let outcome = worker.backlog.given_up.run_until_cancelled(call).await;
            if let Some(Err(error)) = outcome.filter(|_| !worker.is_disabled()) {
                worker.host.warn(error);
            }
        });
        // The first poll sends the request, or takes its place in the queue for a restart.
        if unconstrained(&mut sending).now_or_never().is_none() {
            tokio::spawn(sending);
        }
    }

    /// Waits, for as long as the end of a session would, until the plugin has handled its events.
    pub async fn catch_up(&self) {
        // Queueing for the room would keep it from new events.
        let waiting = async {
            while self.backlog.room.available_permits() < BACKLOG_BYTES as usize {
                sleep(Duration::from_millis(1)).await;
            }
        };
        let _ = timeout(FINISH_TIMEOUT, waiting).await;
    }

    pub(crate) async fn finish_events(&self) {
        let all = || self.backlog.room.acquire_many(BACKLOG_BYTES);
        if timeout(FINISH_TIMEOUT, all()).await.is_err() {
            let seconds = FINISH_TIMEOUT.as_secs();
            self.warn_of_events(format!(
                "it had not handled all its events {seconds} s after the session ended"
            ));
            self.backlog.given_up.cancel();
            let _ = all().await;
        }
    }

    fn warn_of_events(&self, cause: String) {
        let warning = Error::new(ErrorKind::TimedOut, cause);
        self.host.warn(warning.with_origin(self.origin(phase())));
    }
}

fn phase() -> Phase {
    Phase::Hook(Hook::OnEvent.name())
}
