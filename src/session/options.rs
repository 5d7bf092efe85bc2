//! How a session is to be started.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::Event;
use crate::event::Listener;

/// What [`Session::start`](crate::Session::start) loads, and how it runs it.
#[derive(Clone)]
#[must_use]
pub struct SessionOptions {
    pub(super) worker_binary: PathBuf,
    pub(super) plugins: Vec<PathBuf>,
    pub(super) workspace: PathBuf,
    pub(super) cline_dir: Option<PathBuf>,
    pub(super) provider: Option<String>,
    pub(super) model: Option<String>,
    pub(super) timeout: Option<Duration>,
    pub(super) validate_input: bool,
    pub(super) approve_all: bool,
    pub(super) moving: Option<(PathBuf, PathBuf)>,
    pub(super) listener: Listener,
}

impl SessionOptions {
    /// `worker_binary` is the path of a `clinch` executable of this library's version.
    pub fn new(worker_binary: impl Into<PathBuf>) -> Self {
        Self {
            worker_binary: worker_binary.into(),
            plugins: Vec::new(),
            workspace: PathBuf::from("."),
            cline_dir: None,
            provider: None,
            model: None,
            timeout: None,
            validate_input: true,
            approve_all: false,
            moving: None,
            listener: Arc::new(|_| {}),
        }
    }

    /// Adds a file, a package folder or the name of an installed plugin. If any is given, only
    /// those are loaded; otherwise all in the workspace's and the user's plugin folders are.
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

    /// The provider that plugins with `providerIds` are matched against.
    pub fn provider(mut self, id: impl Into<String>) -> Self {
        self.provider = Some(id.into());
        self
    }

    /// The model that plugins with `modelIds` are matched against.
    pub fn model(mut self, id: impl Into<String>) -> Self {
        self.model = Some(id.into());
        self
    }

    /// One limit for each of import, setup and every call, in place of the defaults and of a
    /// tool's `timeoutMs`.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Whether a tool's input is checked against its schema. It is by default.
    pub fn validate_input(mut self, validate: bool) -> Self {
        self.validate_input = validate;
        self
    }

    /// Whether a call that needs approval has it. By default it is refused.
    pub fn approve_all(mut self, approve: bool) -> Self {
        self.approve_all = approve;
        self
    }

    /// Says that the plugins in `from` are about to be moved to `to`, so that the caches which
    /// they fill now serve them there. Both paths are canonical.
    pub(crate) fn moving(mut self, from: PathBuf, to: PathBuf) -> Self {
        self.moving = Some((from, to));
        self
    }

    /// Receives every [`Event`]. It is called on the session's tasks, so it must not block.
    pub fn on_event(mut self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.listener = Arc::new(listener);
        self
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
