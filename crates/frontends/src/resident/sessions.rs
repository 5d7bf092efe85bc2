//! The session that a resident answers from. Unlike `serve`, it never answers from one that is out
//! of date, since that may lack a guard.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use clinch_base::Error;
use clinch_base::files::Stamp;
use clinch_session::{Session, SessionConfig};
use tokio::sync::{Mutex, OnceCell};

use crate::live::LiveSession;

pub struct Sessions {
    config: SessionConfig,
    live: OnceCell<LiveSession>,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    at: Instant,
    /// Those of the plugins' files and folders. Cline and git change these too, and tell nobody.
    /// One that changed during the load has none.
    stamps: BTreeMap<PathBuf, Option<Stamp>>,
}

impl Sessions {
    pub fn new(config: SessionConfig) -> Self {
        Self {
            config,
            live: OnceCell::new(),
            loaded: Mutex::new(Loaded {
                at: Instant::now(),
                stamps: BTreeMap::new(),
            }),
        }
    }

    /// The session as it would start now. It is also renewed if it `is_stale`. `on_load` hears of
    /// each new one, and of the one before it.
    pub async fn current(
        &self,
        is_stale: impl Fn(&Session) -> bool,
        on_load: impl FnOnce(Option<&Session>, &Session),
    ) -> Result<Arc<Session>, Error> {
        let asked = Instant::now();
        let mut loaded = self.loaded.lock().await;
        let began = SystemTime::now();
        let before = Vec::from_iter(loaded.stamps.keys().map(|it| Some(Stamp::of(it))));
        let (old, session) = match self.live.get() {
            None => (
                None,
                self.live.get_or_try_init(|| self.start()).await?.get(),
            ),
            Some(live) => {
                let session = live.get();
                let has_changed =
                    session.changed_settings().is_some() || !loaded.stamps.values().eq(&before);
                // What has failed gets another try, but not one for each request that waited.
                if !(has_changed || is_stale(&session) && loaded.at < asked) {
                    return Ok(session);
                }
                (Some(session), live.renew().await?.new)
            }
        };
        // A file that changed during the load is to cause another.
        let before = BTreeMap::from_iter(loaded.stamps.keys().zip(before));
        let stamped = |path: PathBuf| {
            let stamp = before.get(&path).copied();
            let if_older = || Some(Stamp::of(&path)).filter(|it| it.is_older_than(began));
            (path.clone(), stamp.unwrap_or_else(if_older))
        };
        let paths = session
            .sources()
            .into_iter()
            .chain(session.searched().iter().cloned());
        let stamps = paths.map(stamped).collect();
        let at = Instant::now();
        *loaded = Loaded { at, stamps };
        on_load(old.as_deref(), &session);
        Ok(session)
    }

    async fn start(&self) -> Result<LiveSession, Error> {
        Ok(LiveSession::new(Arc::new(
            Session::start(self.config.clone()).await?,
        )))
    }

    pub async fn close_retired(&self) {
        if let Some(live) = self.live.get() {
            live.close_retired().await;
        }
    }

    pub async fn close(self) {
        if let Some(live) = self.live.into_inner() {
            live.close().await;
        }
    }
}
