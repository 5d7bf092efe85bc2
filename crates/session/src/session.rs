//! A session's life: starting, reloading and closing.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clinch_base::Error;
use clinch_base::blocking::blocking;
use clinch_base::files::Stamp;
use clinch_base::protocol::Manifest;
use clinch_base::skill::Skill;
use clinch_host::{Host, HostConfig, Plugin, PluginSet};
use clinch_mcp::settings::project;
use clinch_store::journal;
use clinch_store::permissions::PermissionStore;
use clinch_store::tool_policies::ToolPolicies;
use futures::future::join_all;

use crate::config::SessionConfig;
use crate::input;
use crate::plugin_tools::PluginTools;
use crate::tool::Tool;
use crate::upstream::{Upstream, close_unused};

/// Calls may overlap, and dropping a call's future fires its `AbortSignal`.
pub struct Session {
    pub(crate) config: SessionConfig,
    pub(crate) host: Arc<Host>,
    pub(crate) plugins: PluginSet,
    settings_files: Vec<PathBuf>,
    /// Those of the settings files, from before they were read.
    stamps: Vec<Stamp>,
    pub(crate) plugin_tools: PluginTools,
    pub(crate) built_in_tools: OnceLock<Vec<Tool>>,
    pub(crate) skills: OnceLock<Vec<Skill>>,
    pub(crate) upstream: Upstream,
    /// Counts on through reloads, so that no call's id is used twice.
    pub(crate) call_count: Arc<AtomicU64>,
}

impl Session {
    /// A plugin that fails does not fail the session: see [`failures`](Self::failures).
    pub async fn start(config: SessionConfig) -> Result<Self, Error> {
        Self::open(config, None).await
    }

    /// The session as it would start now, sharing with this one the plugins and the servers that
    /// have not changed. Calls that are running finish in this one, which is then to be closed.
    pub async fn renewed(&self) -> Result<Self, Error> {
        let mut config = self.config.clone();
        config.host.session_id = Some(self.id().to_owned());
        let session = Self::open(config, Some(self)).await?;
        session.inherit_connections(&self.upstream).await;
        Ok(session)
    }

    async fn open(config: SessionConfig, earlier: Option<&Self>) -> Result<Self, Error> {
        let mut settings_files = settings_files(&config.host);
        let mut stamps = Vec::from_iter(settings_files.iter().map(Stamp::of));
        let host = Host::new(config.host.clone(), config.purpose.clone()).await?;
        for (file, stamp) in host.project_files() {
            settings_files.push(file.clone());
            stamps.push(*stamp);
        }
        let reader = host.clone();
        blocking(move || reader.settings().and(reader.tool_policies())).await?;
        if config.expects_call && config.validates_input {
            drop(tokio::task::spawn_blocking(input::warm_up));
        }
        let plugins = host.start(earlier.map(|earlier| &earlier.plugins)).await?;
        Ok(Self {
            plugin_tools: PluginTools::of(&plugins.running),
            config,
            host,
            plugins,
            settings_files,
            stamps,
            built_in_tools: OnceLock::new(),
            skills: OnceLock::new(),
            upstream: Upstream::default(),
            call_count: earlier.map(|it| it.call_count.clone()).unwrap_or_default(),
        })
    }

    /// Runs the plugins' cleanups, and ends their processes and whatever those started.
    pub async fn close(self) {
        drop(self.plugin_tools);
        tokio::join!(
            self.plugins.close(),
            close_unused(self.upstream.replace(Vec::new()))
        );
        // The host removes its folders and trims the cache as it goes.
        let host = self.host;
        blocking(move || drop(host)).await;
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn id(&self) -> &str {
        self.host.session_id()
    }

    pub fn workspace(&self) -> &Path {
        self.host.workspace()
    }

    pub fn warn(&self, error: Error) {
        self.host.warn(error);
    }

    pub fn has_user(&self) -> bool {
        self.config.user.is_some()
    }

    pub fn plugins(&self) -> &[Arc<Plugin>] {
        &self.plugins.running
    }

    /// Leaves out those that the user has disabled since the start.
    pub(crate) fn enabled_plugins(&self) -> impl Iterator<Item = &Plugin> {
        let plugins = self.plugins().iter().map(Arc::as_ref);
        plugins.filter(|plugin| !plugin.worker.is_disabled())
    }

    /// Why each plugin that is missing from the session could not be loaded or set up.
    pub fn failures(&self) -> &[Error] {
        &self.plugins.failures
    }

    /// Whether one of those was started, so that another try might go better.
    pub fn has_failed_plugin(&self) -> bool {
        self.plugins.has_failed_start()
    }

    /// What else its start gave warning of, for a caller who has come since.
    pub fn start_warnings(&self) -> impl Iterator<Item = &Error> {
        self.plugins.warnings()
    }

    /// Waits for the `onEvent` hooks to handle the events so far.
    pub async fn catch_up(&self) {
        join_all(self.plugins().iter().map(|it| it.worker.catch_up())).await;
    }

    /// Whether every call is refused, because one of those may be a guard.
    pub fn lacks_guard(&self) -> bool {
        self.plugins.missing_guard.is_some()
    }

    /// The plugins that are for other providers or models.
    pub fn not_targeted(&self) -> &[(PathBuf, Manifest)] {
        &self.plugins.not_targeted
    }

    /// The plugins' files and folders, in which a change may call for a renewal. The rest is for
    /// [`changed_settings`](Self::changed_settings) to tell.
    pub fn sources(&self) -> Vec<PathBuf> {
        let files = self.plugins.files().chain(&self.host.config.plugins);
        files.chain(self.host.plugin_folders()).cloned().collect()
    }

    /// Where the plugins were looked for. A new one changes one of these.
    pub fn searched(&self) -> &[PathBuf] {
        &self.plugins.searched
    }

    /// The state of the settings and the installs, if a command has changed it since the start.
    pub fn changed_settings(&self) -> Option<Vec<Stamp>> {
        let files = &self.settings_files;
        Some(files.iter().map(Stamp::of).collect()).filter(|now| *now != self.stamps)
    }

    pub async fn stop_idle_plugins(&self, limit: Duration) {
        join_all(
            self.plugins()
                .iter()
                .map(|plugin| plugin.worker.stop_if_idle(limit)),
        )
        .await;
    }
}

/// The files that clinch's commands change.
fn settings_files(config: &HostConfig) -> Vec<PathBuf> {
    let dirs = &config.dirs;
    vec![
        dirs.global_settings.clone(),
        dirs.mcp_settings.clone(),
        dirs.user_mcp(),
        project::path(&config.workspace),
        ToolPolicies::path(&dirs.cline),
        PermissionStore::path(&dirs.cline),
        journal::folder(&dirs.cline),
    ]
}
