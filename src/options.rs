//! How a session is to be started.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clinch_base::dirs::Dirs;
use clinch_base::event::Listener;
use clinch_base::{Error, ErrorKind, Event};
use clinch_host::HostConfig;
use clinch_sandbox::Permission;
use clinch_session::SessionConfig;
use clinch_store::permissions::{Limits, Seconds};

/// What [`Session::start`](crate::Session::start) loads, and how it runs it.
#[derive(Clone)]
#[must_use]
pub struct SessionOptions {
    worker_binary: PathBuf,
    plugins: Vec<PathBuf>,
    workspace: PathBuf,
    cline_dir: Option<PathBuf>,
    limits: Limits,
    /// One that could not be understood fails the start.
    grants: Vec<Result<Permission, String>>,
    approve_all: bool,
    listener: Listener,
}

impl SessionOptions {
    /// `worker_binary` is the path of a `clinch` executable of this library's version.
    pub fn new(worker_binary: impl Into<PathBuf>) -> Self {
        Self {
            worker_binary: worker_binary.into(),
            plugins: Vec::new(),
            workspace: PathBuf::from("."),
            cline_dir: None,
            limits: Limits::default(),
            grants: Vec::new(),
            approve_all: false,
            listener: Arc::new(drop),
        }
    }

    /// Adds a file, a package folder or the name of an installed plugin. If any is given, only
    /// those are loaded; otherwise the user's are, and those of the workspace's that the user has
    /// trusted.
    pub fn plugin(mut self, plugin: impl Into<PathBuf>) -> Self {
        self.plugins.push(plugin.into());
        self
    }

    /// The folder that plugins work in. The default is the current one.
    pub fn workspace(mut self, folder: impl Into<PathBuf>) -> Self {
        self.workspace = folder.into();
        self
    }

    /// Takes installed plugins, settings and caches from this folder alone, and not from where
    /// `HOME` and the `CLINE_*` variables point.
    pub fn cline_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cline_dir = Some(folder.into());
        self
    }

    /// One limit for each of import, setup and every call, in place of the defaults and of a
    /// tool's `timeoutMs`.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.limits = Limits::timeouts(Seconds(limit));
        self
    }

    /// Lets every plugin read a file or folder.
    pub fn allow_read(self, path: impl AsRef<Path>) -> Self {
        self.allow(Permission::parse_path(path).map(Permission::Read))
    }

    /// Lets every plugin write a file or folder. A path may start with `${workspace}`. Any other
    /// that is missing is made as a folder.
    pub fn allow_write(self, path: impl AsRef<Path>) -> Self {
        self.allow(Permission::parse_path(path).map(Permission::Write))
    }

    /// Lets every plugin reach `example.com`, `example.com:443`, `*.example.com` or `*`.
    pub fn allow_net(self, host: &str) -> Self {
        self.allow(host.parse().map(Permission::Net))
    }

    /// Gives every plugin an environment variable, or with a final `*`, all that start so.
    pub fn allow_env(self, name: &str) -> Self {
        self.allow(Permission::variable(name))
    }

    /// Takes `NAME@HOST`. The key in that variable is put into every plugin's requests to that
    /// host, and no plugin sees it.
    pub fn allow_secret(self, secret: &str) -> Self {
        self.allow(secret.parse().map(Permission::Secret))
    }

    /// Whether a call that needs approval has it. By default it is refused.
    pub fn approve_all(mut self, approve: bool) -> Self {
        self.approve_all = approve;
        self
    }

    /// Receives every [`Event`]. It is called on the session's tasks, so it must not block.
    pub fn on_event(mut self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.listener = Arc::new(listener);
        self
    }

    fn allow(mut self, permission: Result<Permission, String>) -> Self {
        self.grants.push(permission);
        self
    }

    pub(crate) fn into_config(self) -> Result<SessionConfig, Error> {
        let dirs = match &self.cline_dir {
            Some(folder) => Dirs::under(folder),
            None => Dirs::from_environment()?,
        };
        let grants = self.grants.into_iter().collect::<Result<_, _>>();
        let host = HostConfig {
            plugins: self.plugins,
            grants: grants.map_err(|cause| Error::new(ErrorKind::Configuration, cause))?,
            limits: self.limits,
            listener: self.listener,
            ..HostConfig::new(self.worker_binary, dirs, self.workspace)
        };
        Ok(SessionConfig {
            approves_all: self.approve_all,
            ..SessionConfig::new(host)
        })
    }
}

impl fmt::Debug for SessionOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("SessionOptions");
        options
            .field("plugins", &self.plugins)
            .field("workspace", &self.workspace)
            .finish_non_exhaustive()
    }
}
