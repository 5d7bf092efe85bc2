//! How a session is to be started.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clinch_base::Event;
use clinch_base::event::Listener;
use clinch_host::{Debugging, ObservedAccess, Observer, Trial};
use clinch_sandbox::{Grants, Permission};
use clinch_store::permissions::{Limits, Seconds};

use super::User;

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
    pub(super) limits: Limits,
    /// Those that could not be understood fail the start.
    pub(super) grants: Vec<Result<Permission, String>>,
    pub(super) validate_input: bool,
    pub(super) warms_up_input_check: bool,
    pub(super) approve_all: bool,
    pub(super) user: Option<Arc<dyn User>>,
    pub(super) has_built_in_tools: bool,
    pub(super) has_servers: bool,
    pub(super) on_tools_changed: Arc<dyn Fn() + Send + Sync>,
    pub(super) is_renewable: bool,
    /// For one plugin each, by its key.
    pub(super) own_grants: Vec<(String, Grants)>,
    pub(super) trial: Option<Trial>,
    pub(super) observer: Option<Observer>,
    pub(super) is_audited: bool,
    pub(super) debugging: Option<Debugging>,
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
            limits: Limits::default(),
            grants: Vec::new(),
            validate_input: true,
            warms_up_input_check: false,
            approve_all: false,
            user: None,
            has_built_in_tools: false,
            has_servers: false,
            on_tools_changed: Arc::new(|| {}),
            is_renewable: false,
            own_grants: Vec::new(),
            trial: None,
            observer: None,
            is_audited: false,
            debugging: None,
            listener: Arc::new(|_| {}),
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
        let limit = Some(Seconds(limit));
        (
            self.limits.load_timeout,
            self.limits.hook_timeout,
            self.limits.tool_timeout,
        ) = (limit, limit, limit);
        self
    }

    /// Lets every plugin read a file or folder.
    pub fn allow_read(self, path: impl AsRef<Path>) -> Self {
        self.allow(Permission::path(path).map(Permission::Read))
    }

    /// Lets every plugin write a file or folder. One that is missing is made as a folder.
    pub fn allow_write(self, path: impl AsRef<Path>) -> Self {
        self.allow(Permission::path(path).map(Permission::Write))
    }

    /// Lets every plugin reach `example.com`, `example.com:443`, `*.example.com` or `*`.
    pub fn allow_net(self, host: &str) -> Self {
        self.allow(host.parse().map(Permission::Net))
    }

    /// Gives every plugin an environment variable, or with a final `*`, all that start so.
    pub fn allow_env(self, name: &str) -> Self {
        self.allow(Permission::variable(name))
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
}

impl SessionOptions {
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

    /// The memory that each plugin may use, with the programs that it starts.
    pub fn max_memory_mib(mut self, mib: u32) -> Self {
        self.limits.max_memory = Some(mib);
        self
    }

    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    pub fn grant(self, grants: &Grants) -> Self {
        grants.iter().cloned().map(Ok).fold(self, Self::allow)
    }

    pub fn grant_to(mut self, key: &str, grants: Grants) -> Self {
        self.own_grants.push((key.to_owned(), grants));
        self
    }

    fn allow(mut self, permission: Result<Permission, String>) -> Self {
        self.grants.push(permission);
        self
    }

    /// Receives what plugins are refused and, for an audit, all else that they touch.
    pub fn observe(
        mut self,
        is_audited: bool,
        observer: impl Fn(ObservedAccess) + Send + Sync + 'static,
    ) -> Self {
        self.is_audited = is_audited;
        self.observer = Some(Arc::new(observer));
        self
    }

    /// For a session that is started to make one call: whether the input is checked against its
    /// schema, as it is by default. The check is then made ready while the plugins start.
    pub fn validate_input(mut self, validate: bool) -> Self {
        self.validate_input = validate;
        self.warms_up_input_check = validate;
        self
    }

    /// Who is asked for approval, and by `ask_question`.
    pub fn user(mut self, user: Arc<dyn User>) -> Self {
        self.user = Some(user);
        self
    }

    pub fn built_in_tools(mut self, included: bool) -> Self {
        self.has_built_in_tools = included;
        self
    }

    /// Whether the tools of MCP servers are in the set.
    pub fn servers(mut self, included: bool) -> Self {
        self.has_servers = included;
        self
    }

    /// Hears when a server says that its tools have changed.
    pub fn on_tools_changed(mut self, listener: impl Fn() + Send + Sync + 'static) -> Self {
        self.on_tools_changed = Arc::new(listener);
        self
    }

    /// Has the session note what its plugins were made of, for [`Session::renewed`](crate::Session::renewed).
    pub fn renewable(mut self, is_renewable: bool) -> Self {
        self.is_renewable = is_renewable;
        self
    }

    /// Lifts the time limits too, since a plugin may stand at a breakpoint.
    pub fn debug(mut self, debugging: Debugging) -> Self {
        self.debugging = Some(debugging);
        self.timeout(Seconds::MAX.0)
    }

    pub fn trial(mut self, trial: Trial) -> Self {
        self.trial = Some(trial);
        self
    }

    pub fn listener(&self) -> Listener {
        self.listener.clone()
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
