//! A set of running plugins, and everything that can be asked of them.

mod approval;
pub mod commands;
pub mod description;
mod execution;
pub mod guards;
mod hooks;
mod input;
mod options;
mod plugin;
mod prompt;
mod renewal;
mod selection;
mod supervision;
mod tool;
mod tool_call;
mod tool_set;
mod upstream;
pub mod workspace;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use clinch_base::dirs::Dirs;
use clinch_base::error::Phase;
use clinch_base::protocol::Manifest;
use clinch_base::skill::Skill;
use clinch_base::{Error, ErrorKind};
use clinch_host::Supervisor;
use clinch_store::discovery::Found;
use clinch_store::settings::Settings;
use clinch_store::tool_policies::{ToolPolicies, ToolPolicy};
use futures::future::join_all;
use tokio::sync::Semaphore;

pub use self::approval::{Approval, Decision, User};
pub use self::hooks::History;
pub use self::options::SessionOptions;
pub use self::plugin::Plugin;
use self::plugin::Started;
use self::renewal::Starts;
use self::selection::Selection;
pub use self::tool::{Provider, Tool};
pub use self::tool_call::{Caller, ToolCall, Turn, as_result};
use self::upstream::Upstream;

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
    dirs: Dirs,
    settings: Settings,
    /// By tool. An approval for good adds to them.
    policies: Mutex<BTreeMap<String, ToolPolicy>>,
    supervisor: Arc<Supervisor>,
    /// In load order.
    plugins: Vec<Arc<Plugin>>,
    built_in: OnceLock<Vec<Tool>>,
    skills: OnceLock<Vec<Skill>>,
    upstream: Upstream,
    /// Kept only by a session that may be renewed.
    starts: Starts,
    failures: Vec<Error>,
    /// The answer to every call, if a failure may have cost the session a `beforeTool` hook.
    broken_guard: Option<Error>,
    /// Those of the session that this one renews.
    former_guards: Vec<PathBuf>,
    not_targeted: Vec<(PathBuf, Manifest)>,
    tool_calls: Arc<AtomicU64>,
}

impl Session {
    /// Finds the plugins, and loads and sets up all of them at once. One that fails does not fail
    /// the session: see [`failures`](Self::failures).
    pub async fn start(options: SessionOptions) -> Result<Self, Error> {
        Self::open(options, None).await
    }

    async fn open(options: SessionOptions, earlier: Option<&Self>) -> Result<Self, Error> {
        let dirs = options.dirs()?;
        let settings = Settings::read(&dirs.global_settings)?;
        let id = earlier.map_or_else(session_id, |earlier| earlier.id.clone());
        let supervisor = options.supervisor(&id)?;
        let policies = match options.trial {
            Some(_) => BTreeMap::new(),
            None => ToolPolicies::read(&dirs.cline)?.within(&supervisor.workspace),
        };
        let (roots, permissions) = (&supervisor.roots, &supervisor.permissions);
        let Selection {
            found: Found { entries, failures },
            strangers,
        } = match options.plugins.as_slice() {
            [] => selection::discovered(roots, &settings, permissions),
            names => selection::named(names, roots, permissions),
        };
        let mut session = Self {
            id,
            options,
            dirs,
            settings,
            policies: Mutex::new(policies),
            supervisor,
            plugins: Vec::new(),
            built_in: OnceLock::new(),
            skills: OnceLock::new(),
            upstream: Upstream::default(),
            starts: Starts::default(),
            failures,
            broken_guard: None,
            former_guards: earlier.map(Self::known_guards).unwrap_or_default(),
            not_targeted: Vec::new(),
            tool_calls: earlier.map(|it| it.tool_calls.clone()).unwrap_or_default(),
        };
        session.load(entries, earlier).await;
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
        drop(self.starts);
        // A session that has renewed this one holds the plugins that it kept.
        let own = self.plugins.into_iter().filter_map(Arc::into_inner);
        let plugins = join_all(own.map(async |plugin| plugin.worker.dispose().await));
        tokio::join!(plugins, self.upstream.close());
    }

    pub fn warn(&self, error: Error) {
        self.supervisor.warn(error);
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The provider and the model that plugins were matched against.
    pub fn target(&self) -> [&str; 2] {
        [&self.options.provider, &self.options.model].map(|id| id.as_deref().unwrap_or_default())
    }

    pub fn has_user(&self) -> bool {
        self.options.user.is_some()
    }

    /// For a worker of clinch's own: the session's binary, folder and listener, and no grant.
    pub fn bare_options(&self) -> SessionOptions {
        SessionOptions {
            cline_dir: self.options.cline_dir.clone(),
            listener: self.options.listener(),
            ..SessionOptions::new(&self.options.worker_binary)
        }
    }

    pub fn workspace(&self) -> &Path {
        &self.supervisor.workspace
    }

    pub fn plugins(&self) -> &[Arc<Plugin>] {
        &self.plugins
    }

    /// The plugins that are for other providers or models.
    pub fn not_targeted(&self) -> &[(PathBuf, Manifest)] {
        &self.not_targeted
    }

    async fn load(&mut self, entries: Vec<PathBuf>, earlier: Option<&Self>) {
        let slots = Semaphore::new(CONCURRENT_STARTS);
        let starts = entries.iter().map(|entry| async {
            let _slot = slots.acquire().await;
            self.start_plugin(entry, earlier).await
        });
        // The first poll has started the workers, and this process would only wait for them.
        let meanwhile = async {
            tokio::task::yield_now().await;
            if self.options.warms_up_input_check && !entries.is_empty() {
                input::warm_up();
            }
        };
        let (starts, ()) = tokio::join!(join_all(starts), meanwhile);
        for (entry, start) in entries.into_iter().zip(starts) {
            match self.starts.note(&entry, start) {
                Ok(Started::Ready(plugin)) => self.add(plugin).await,
                Ok(Started::NotTargeted(manifest)) => self.not_targeted.push((entry, manifest)),
                Err(error) => self.failures.push(error),
            }
        }
    }

    /// Of two plugins with one name, the later stays.
    async fn add(&mut self, plugin: Arc<Plugin>) {
        let same_name = |other: &Arc<Plugin>| other.manifest.name == plugin.manifest.name;
        if let Some(index) = self.plugins.iter().position(same_name) {
            let loser = self.plugins.remove(index).worker.clone();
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
