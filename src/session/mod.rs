//! A set of running plugins, and everything that can be asked of them.

pub(crate) mod built_in;
pub(crate) mod commands;
pub(crate) mod description;
mod guards;
mod hooks;
mod input;
mod options;
mod plugin;
mod prompt;
mod selection;
mod supervision;
mod tool;
mod tool_call;
pub(crate) mod workspace;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use futures::future::join_all;
use tokio::sync::Semaphore;

pub use self::commands::CommandReply;
pub use self::hooks::Hook;
pub use self::options::SessionOptions;
pub(crate) use self::plugin::Plugin;
use self::plugin::Started;
use self::selection::Selection;
pub use self::tool::Tool;
pub(crate) use self::tool_call::Passage;
use crate::error::Phase;
use crate::protocol::Manifest;
use crate::store::discovery::Found;
use crate::store::settings::Settings;
use crate::supervisor::Supervisor;
use crate::{Error, ErrorKind};

/// Enough to hide plugins' waiting, and few enough that none runs out of time in the queue for
/// the processor.
const CONCURRENT_STARTS: usize = 16;

/// Running plugins, each in its own process. Calls may overlap, and dropping a call's future
/// fires its `AbortSignal`.
///
/// End it with [`close`](Self::close): dropping it kills the processes without their cleanups.
pub struct Session {
    id: String,
    options: SessionOptions,
    settings: Settings,
    supervisor: Arc<Supervisor>,
    /// In load order.
    plugins: Vec<Plugin>,
    failures: Vec<Error>,
    /// The answer to every call, if a failure may have cost the session a `beforeTool` hook.
    broken_guard: Option<Error>,
    not_targeted: Vec<(PathBuf, Manifest)>,
    tool_calls: AtomicU64,
}

impl Session {
    /// Finds the plugins, and loads and sets up all of them at once. One that fails does not fail
    /// the session: see [`failures`](Self::failures).
    pub async fn start(options: SessionOptions) -> Result<Self, Error> {
        let settings = Settings::read(&options.dirs()?.global_settings)?;
        let id = session_id();
        let supervisor = options.supervisor(&id)?;
        let (roots, ledger) = (&supervisor.roots, &supervisor.ledger);
        let Selection {
            found: Found { entries, failures },
            strangers,
        } = match options.plugins.as_slice() {
            [] => selection::discovered(roots, &settings, ledger),
            names => selection::named(names, roots, ledger),
        };
        let mut session = Self {
            id,
            options,
            settings,
            supervisor,
            plugins: Vec::new(),
            failures,
            broken_guard: None,
            not_targeted: Vec::new(),
            tool_calls: AtomicU64::new(0),
        };
        session.load(entries).await;
        session.broken_guard = session
            .failures
            .iter()
            .find_map(|failure| session.missing_guard(failure));
        session.failures.extend(strangers);
        Ok(session)
    }

    /// Why each plugin that is missing from the session could not be loaded or set up.
    pub fn failures(&self) -> &[Error] {
        &self.failures
    }

    /// Runs the plugins' cleanups, and ends their processes and whatever those started.
    pub async fn close(self) {
        join_all(self.plugins.iter().map(|plugin| plugin.worker.dispose())).await;
    }

    pub(crate) fn plugins(&self) -> &[Plugin] {
        &self.plugins
    }

    /// The plugins that are for other providers or models.
    pub(crate) fn not_targeted(&self) -> &[(PathBuf, Manifest)] {
        &self.not_targeted
    }

    async fn load(&mut self, entries: Vec<PathBuf>) {
        let slots = Semaphore::new(CONCURRENT_STARTS);
        let starts = entries.iter().map(|entry| async {
            let _slot = slots.acquire().await;
            Plugin::start(&self.supervisor, &self.options, entry).await
        });
        let outcomes = join_all(starts).await;
        for (entry, outcome) in entries.into_iter().zip(outcomes) {
            match outcome {
                Ok(Started::Ready(plugin)) => self.add(*plugin).await,
                Ok(Started::NotTargeted(manifest)) => self.not_targeted.push((entry, manifest)),
                Err(error) => self.failures.push(error),
            }
        }
    }

    /// Of two plugins with one name, the later stays.
    async fn add(&mut self, plugin: Plugin) {
        let same_name = |other: &Plugin| other.manifest.name == plugin.manifest.name;
        if let Some(index) = self.plugins.iter().position(same_name) {
            let loser = self.plugins.remove(index).worker;
            let cause = format!(
                "{} replaces {}, which has the same name",
                plugin.worker.entry().display(),
                loser.entry().display(),
            );
            let error = Error::new(ErrorKind::Duplicate, cause);
            self.supervisor
                .warn(error.with_origin(plugin.worker.origin(Phase::Load)));
            loser.dispose().await;
        }
        self.plugins.push(plugin);
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

fn now_ms() -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.unwrap_or_default().as_millis() as u64
}

fn session_id() -> String {
    static SESSIONS: AtomicU64 = AtomicU64::new(0);
    let count = SESSIONS.fetch_add(1, Ordering::Relaxed);
    format!("{}_{}_{count}", now_ms(), std::process::id())
}
