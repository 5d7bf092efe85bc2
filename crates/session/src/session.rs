//! A session's life: starting, reloading and closing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use clinch_base::Error;
use clinch_base::blocking::blocking;
use clinch_base::protocol::Manifest;
use clinch_base::skill::Skill;
use clinch_host::{Host, Plugin, PluginSet, Purpose};
use clinch_mcp::settings::project;
use clinch_store::permissions::PermissionStore;
use clinch_store::settings::Settings;
use clinch_store::tool_policies::{ToolPolicies, ToolPolicy};
use futures::future::join_all;

use crate::config::SessionConfig;
use crate::input;
use crate::tool::Tool;
use crate::upstream::Upstream;

/// Calls may overlap, and dropping a call's future fires its `AbortSignal`.
pub struct Session {
    pub(crate) config: SessionConfig,
    pub(crate) host: Arc<Host>,
    pub(crate) plugins: PluginSet,
    pub(crate) settings: Settings,
    /// The stored policies, by tool. An approval for good adds to them.
    pub(crate) policies: Mutex<BTreeMap<String, ToolPolicy>>,
    /// In load order.
    pub(crate) plugin_tools: Vec<Tool>,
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
        let host = Host::new(config.host.clone(), config.purpose.clone()).await?;
        let reader = host.clone();
        let (settings, policies) = blocking(move || read_tool_settings(&reader)).await?;
        if config.expects_call && config.validates_input {
            drop(tokio::task::spawn_blocking(input::warm_up));
        }
        let plugins = host.start(earlier.map(|earlier| &earlier.plugins)).await?;
        Ok(Self {
            plugin_tools: plugins
                .running
                .iter()
                .flat_map(|plugin| Tool::all_of(plugin))
                .collect(),
            config,
            host,
            plugins,
            settings,
            policies: Mutex::new(policies),
            built_in_tools: OnceLock::new(),
            skills: OnceLock::new(),
            upstream: Upstream::default(),
            call_count: earlier.map(|it| it.call_count.clone()).unwrap_or_default(),
        })
    }

    /// Runs the plugins' cleanups, and ends their processes and whatever those started.
    pub async fn close(self) {
        drop(self.plugin_tools);
        tokio::join!(self.plugins.close(), self.upstream.close());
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

    /// Why each plugin that is missing from the session could not be loaded or set up.
    pub fn failures(&self) -> &[Error] {
        &self.plugins.failures
    }

    /// The plugins that are for other providers or models.
    pub fn not_targeted(&self) -> &[(PathBuf, Manifest)] {
        &self.plugins.not_targeted
    }

    /// The files and folders in which a change may call for a renewal.
    pub fn sources(&self) -> Vec<PathBuf> {
        let (host, dirs) = (&self.host, &self.host.dirs);
        let settings = [
            dirs.global_settings.clone(),
            dirs.mcp_settings.clone(),
            dirs.user_mcp(),
            project::path(self.workspace()),
            ToolPolicies::path(&dirs.cline),
            PermissionStore::path(&dirs.cline),
        ];
        let code = self
            .plugins
            .files()
            .chain(&host.config.plugins)
            .chain(host.plugin_folders());
        code.cloned().chain(settings).collect()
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

/// What the user has decided about tools. None of it applies in a check.
fn read_tool_settings(host: &Host) -> Result<(Settings, BTreeMap<String, ToolPolicy>), Error> {
    if !matches!(host.purpose, Purpose::Live) {
        return Ok(Default::default());
    }
    let settings = Settings::read(&host.dirs.global_settings)?;
    Ok((
        settings,
        ToolPolicies::read(&host.dirs.cline)?.within(host.workspace()),
    ))
}
