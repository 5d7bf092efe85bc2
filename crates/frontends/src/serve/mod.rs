//! Offers a session's tools, commands, rules and skills to MCP clients.

mod call;
mod catalogue;
mod content;
pub mod control;
mod elicitation;
mod handler;
pub mod http;
mod reload;
mod stdio;

use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use clinch_base::{Error, Event};
use clinch_session::{Session, SessionConfig};
use futures::future::join_all;
use serde_json::Value;
use tokio::sync::{Notify, broadcast};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::call::Parked;

/// How far a client may fall behind the notices before it misses some.
const NOTICE_BACKLOG: usize = 256;
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// For cancelled calls to let go of their session.
const WIND_DOWN: Duration = Duration::from_secs(5);

/// What all the clients share.
pub struct Service {
    session: RwLock<Arc<Session>>,
    /// Sessions that have been replaced, and are closed once their calls have ended.
    retired: Mutex<Vec<Arc<Session>>>,
    parked: Parked,
    notices: broadcast::Sender<Notice>,
    servers_changed: Arc<Notify>,
    stop: CancellationToken,
}

#[derive(Clone)]
enum Notice {
    Tools,
    Prompts,
    Resources,
    /// A `plugin_log` event's payload, and whose it is.
    Log(String, Value),
}

impl Service {
    pub async fn start(mut config: SessionConfig) -> Result<Arc<Self>, Error> {
        let notices = broadcast::Sender::new(NOTICE_BACKLOG);
        let servers_changed = Arc::new(Notify::new());
        let (logs, changed) = (notices.clone(), servers_changed.clone());
        let listener = config.host.listener;
        config.on_tools_changed = Arc::new(move || changed.notify_one());
        config.host.listener = Arc::new(move |event| {
            if let Event::Emitted {
                plugin,
                name,
                payload,
                ..
            } = &event
                && name == "plugin_log"
            {
                let _ = logs.send(Notice::Log(plugin.clone(), payload.clone()));
            }
            listener(event);
        });
        Ok(Arc::new(Self {
            session: RwLock::new(Arc::new(Session::start(config).await?)),
            retired: Mutex::default(),
            parked: Parked::default(),
            notices,
            servers_changed,
            stop: CancellationToken::new(),
        }))
    }

    pub fn session(&self) -> Arc<Session> {
        self.session.read().unwrap().clone()
    }

    /// Stops idle plugins, closes what a reload has replaced, and passes on servers' changes.
    pub async fn keep_up(&self, idle_limit: Duration) -> ! {
        let tidying = async {
            loop {
                sleep(UPKEEP_INTERVAL.min(idle_limit)).await;
                self.parked.expire();
                self.close_retired().await;
                self.session().stop_idle_plugins(idle_limit).await;
            }
        };
        let relaying = async {
            // So that they are ready by the time that a client asks.
            self.session().connect_servers().await;
            loop {
                self.servers_changed.notified().await;
                self.announce(Notice::Tools);
            }
        };
        tokio::select! { never = tidying => never, never = relaying => never }
    }

    /// Cancels the calls that are running, and lets the plugins clean up.
    pub async fn close(self: Arc<Self>) {
        self.stop.cancel();
        self.parked.clear();
        let released = async {
            while Arc::strong_count(&self) > 1 {
                sleep(Duration::from_millis(5)).await;
            }
        };
        let _ = timeout(WIND_DOWN, released).await;
        self.close_retired().await;
        let session = Arc::into_inner(self).map(|service| service.session.into_inner().unwrap());
        if let Some(session) = session.and_then(Arc::into_inner) {
            session.close().await;
        }
    }

    async fn close_retired(&self) {
        let unused: Vec<_> = (self.retired.lock().unwrap())
            .extract_if(.., |session| Arc::strong_count(session) == 1)
            .filter_map(Arc::into_inner)
            .collect();
        join_all(unused.into_iter().map(Session::close)).await;
    }

    fn announce(&self, notice: Notice) {
        // It fails only when no client is listening.
        let _ = self.notices.send(notice);
    }
}
