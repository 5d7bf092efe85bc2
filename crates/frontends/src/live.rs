//! A session that is replaced while calls are running in it.

use std::mem::replace;
use std::sync::{Arc, Mutex, RwLock};

use clinch_base::Error;
use clinch_base::blocking::blocking;
use clinch_session::{Session, SessionConfig};
use futures::future::join_all;

pub struct LiveSession {
    current: RwLock<Arc<Session>>,
    /// Sessions that have been replaced, and are closed once their calls have ended.
    retired: Mutex<Vec<Arc<Session>>>,
    turn: tokio::sync::Mutex<()>,
}

/// The sessions before and after a reload.
pub struct Reload {
    pub old: Arc<Session>,
    pub new: Arc<Session>,
}

impl LiveSession {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            current: RwLock::new(session),
            retired: Mutex::default(),
            turn: Default::default(),
        }
    }

    /// Starts a session that is ready to list its tools.
    pub async fn start(config: SessionConfig) -> Result<Self, Error> {
        Ok(Self::new(
            with_tools_listed(Session::start(config).await?).await,
        ))
    }

    pub fn get(&self) -> Arc<Session> {
        self.current.read().unwrap().clone()
    }

    /// As [`renew`](Self::renew), with the new session's tools listed, and a warning of each new
    /// failure.
    pub async fn reload(&self) -> Result<Reload, Error> {
        let _turn = self.turn.lock().await;
        let new = with_tools_listed(self.get().renewed().await?).await;
        new.connect_servers().await;
        warn_of_failures(Some(&self.get()), &new);
        Ok(self.replace(new))
    }

    /// Puts the session as it would start now in place of the current one. Plugins that have not
    /// changed keep running.
    pub async fn renew(&self) -> Result<Reload, Error> {
        let _turn = self.turn.lock().await;
        Ok(self.replace(Arc::new(self.get().renewed().await?)))
    }

    fn replace(&self, new: Arc<Session>) -> Reload {
        let old = replace(&mut *self.current.write().unwrap(), new.clone());
        self.retired.lock().unwrap().push(old.clone());
        Reload { old, new }
    }

    pub async fn close_retired(&self) {
        let unused: Vec<_> = (self.retired.lock().unwrap())
            .extract_if(.., |session| Arc::strong_count(session) == 1)
            .filter_map(Arc::into_inner)
            .collect();
        join_all(unused.into_iter().map(Session::close)).await;
    }

    /// Lets the plugins clean up, unless a call still holds their session.
    pub async fn close(self) {
        self.close_retired().await;
        if let Some(session) = Arc::into_inner(self.current.into_inner().unwrap()) {
            session.close().await;
        }
    }
}

/// Warns of those that the `old` session did not have.
pub fn warn_of_failures(old: Option<&Session>, new: &Session) {
    let known = old.iter().flat_map(|old| old.failures());
    let known = Vec::from_iter(known.map(Error::to_string));
    for failure in new.failures() {
        if !known.contains(&failure.to_string()) {
            new.warn(failure.clone());
        }
    }
}

/// The first listing of the built-in tools reads the skills from disk, so it is made off the thread
/// that answers clients.
async fn with_tools_listed(session: Session) -> Arc<Session> {
    blocking(move || {
        session.all_tools();
        Arc::new(session)
    })
    .await
}
