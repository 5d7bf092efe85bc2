//! What all the processes of one host have in common, and the terms on which each plugin runs.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use clinch_base::blocking::blocking;
use clinch_base::dirs::Dirs;
use clinch_base::files::absolute;
use clinch_base::{Error, ErrorKind, Event};
use clinch_sandbox::advice::Subject;
use clinch_sandbox::{Access, Gap, Sandbox, SecretFiles, SecretPattern};
use clinch_store::current::Current;
use clinch_store::inventory::Root;
use clinch_store::owner::Owner;
use clinch_store::permissions::{Limits, PermissionStore, Seconds};
use clinch_store::settings::Settings;
use clinch_store::state::State;
use clinch_store::tool_policies::ByTool;
use serde_json::{Value, json};

use crate::access_log::AccessLog;
use crate::config::{HostConfig, Purpose};
use crate::identity::Identity;
use crate::log::Log;
use crate::projects::Projects;
use crate::workspace;

/// Selects, confines, starts and loads plugins. Its temporary folders go when it is dropped.
pub struct Host {
    /// As it was given, but with absolute paths and a session id.
    pub config: HostConfig,
    pub purpose: Purpose,
    /// The store and the settings that apply: the user's, unless a check has its own.
    pub dirs: Dirs,
    /// As they were when the host was built.
    pub permissions: Arc<PermissionStore>,
    current_permissions: Current<PermissionStore>,
    settings: Current<Settings>,
    tool_policies: Current<ByTool>,
    /// The data in the context that `setup` is given.
    pub context: Value,
    pub log: Log,
    pub(crate) projects: Projects,
    /// The plugin folders, in load order: the projects', and then the user's.
    pub(crate) roots: Vec<Root>,
    pub(crate) state: State,
    pub(crate) sandbox: Sandbox,
    pub(crate) access_log: AccessLog,
}

impl Host {
    pub async fn new(config: HostConfig, purpose: impl Into<Purpose>) -> Result<Arc<Self>, Error> {
        let purpose = purpose.into();
        blocking(|| Self::build(config, purpose).map(Arc::new)).await
    }

    fn build(mut config: HostConfig, purpose: Purpose) -> Result<Self, Error> {
        config.binary = absolute(&config.binary);
        config.workspace = workspace::check(&config.workspace)?;
        config.session_id.get_or_insert_with(new_session_id);

        let own_store = match &purpose {
            Purpose::Check(check) => check.store.as_deref(),
            Purpose::Live | Purpose::Internal => None,
        };
        let dirs = own_store.map_or_else(|| config.dirs.clone(), Dirs::under);
        let is_live = matches!(purpose, Purpose::Live);
        let projects = Projects::find(&dirs, &config, &purpose);
        let current_permissions = match purpose {
            Purpose::Live | Purpose::Check(_) => projects.permissions(&dirs),
            Purpose::Internal => nothing(),
        };
        let file = dirs.global_settings.clone();
        let (settings, tool_policies) = match is_live {
            true => (
                Current::new(file.clone(), move || Settings::read(&file)),
                projects.tool_policies(&dirs.cline, &config.workspace),
            ),
            false => (nothing(), nothing()),
        };
        let project = is_live.then_some(&*config.workspace);
        let mut sandbox = Sandbox::new(&config.dirs, &config.binary, project);
        sandbox.advisor.session_id.clone_from(&config.session_id);
        Ok(Self {
            permissions: current_permissions.get()?,
            current_permissions,
            settings,
            tool_policies,
            state: State::open(&dirs.cline, &config.binary)?,
            sandbox,
            roots: projects.search.roots(&dirs),
            projects,
            context: context(&config),
            access_log: AccessLog::default(),
            log: Log::new(&config, &purpose),
            dirs,
            config,
            purpose,
        })
    }

    pub fn session_id(&self) -> &str {
        self.config.session_id.as_deref().unwrap_or_default()
    }

    pub fn workspace(&self) -> &Path {
        &self.config.workspace
    }

    /// False if the workspace holds the home folder or Cline's, and always outside live use.
    pub fn opens_workspace(&self) -> bool {
        self.sandbox.has_workspace()
    }

    /// The files that are secrets now. It blocks.
    pub fn secret_files(&self) -> SecretFiles {
        self.sandbox.secret_files(self.secret_patterns())
    }

    pub(crate) fn secret_patterns(&self) -> Vec<SecretPattern> {
        let permissions = self.latest_permissions();
        permissions.secret_files.iter().cloned().collect()
    }

    pub fn permissions_now(&self) -> Result<Arc<PermissionStore>, Error> {
        self.current_permissions.get()
    }

    /// As they are now or, if the file has become unreadable, as they were at the start.
    pub fn latest_permissions(&self) -> Arc<PermissionStore> {
        (self.permissions_now()).unwrap_or_else(|_| self.permissions.clone())
    }

    /// Cline's settings as they are now. They are empty outside live use.
    pub fn settings(&self) -> Result<Arc<Settings>, Error> {
        self.settings.get()
    }

    /// The stored policies for this workspace as they are now. There are none outside live use.
    pub fn tool_policies(&self) -> Result<Arc<ByTool>, Error> {
        self.tool_policies.get()
    }

    /// A plugin that the user has named runs even if it is disabled.
    pub(crate) fn disables(&self, entry: &Path) -> bool {
        self.requires_trust() && self.settings().is_ok_and(|it| it.disables(entry))
    }

    /// Explains what a server or a script was refused.
    pub fn refusal(&self, subject: &Subject, access: &Access) -> Error {
        let advisor = &self.sandbox.advisor;
        advisor.refusal(subject, access, advisor.grant_for(access).as_ref())
    }

    /// Warns, once, of what this system cannot enforce.
    pub fn note_gap(&self, gap: Gap) {
        if self.access_log.add_gap(gap) {
            self.warn(Error::new(ErrorKind::Unenforced, gap.to_string()));
        }
    }

    /// The limits that the configuration sets for every plugin.
    pub fn limits(&self) -> Limits {
        let none = self
            .config
            .debugging
            .as_ref()
            .map(|_| Limits::timeouts(Seconds::MAX));
        self.config.limits.or(none.unwrap_or_default())
    }

    /// Finds the install, package or loose file that owns an entry, and joins its stored grants and
    /// limits with those of this run.
    pub fn identify(&self, entry: &Path) -> Identity {
        self.identify_by(&self.permissions, entry)
    }

    pub(crate) fn identify_by(&self, permissions: &Arc<PermissionStore>, entry: &Path) -> Identity {
        let owner = match &self.purpose {
            Purpose::Live => Owner::of(entry, &self.roots),
            Purpose::Check(check) => check.owner.clone(),
            Purpose::Internal => Owner::plain(entry),
        };
        let stored = permissions.get(&owner.id);
        let (mut grants, without) = match self.purpose {
            Purpose::Live => (stored.grants, stored.without),
            Purpose::Check(_) | Purpose::Internal => Default::default(),
        };
        let own = self
            .config
            .plugin_grants
            .iter()
            .filter(|(id, _)| *id == owner.id);
        for more in own.map(|(_, grants)| grants).chain([&self.config.grants]) {
            grants.extend(more.iter().cloned());
        }
        Identity {
            entry: entry.to_owned(),
            name: OnceLock::new(),
            watch: None,
            log: OnceLock::new(),
            grants,
            without,
            limits: self.limits().or(stored.limits),
            owner: Arc::new(owner),
            permissions: permissions.clone(),
        }
    }

    pub fn emit(&self, event: Event) {
        (self.config.listener)(event);
    }

    pub fn warn(&self, error: Error) {
        self.emit(Event::Warning(error));
    }

    pub(crate) fn cwd(&self) -> PathBuf {
        self.config
            .cwd
            .clone()
            .unwrap_or_else(|| self.workspace().to_owned())
    }
}

/// A file that does not apply counts as empty.
fn nothing<T: Default>() -> Current<T> {
    Current::of_all(Vec::new(), || Ok(T::default()))
}

fn context(config: &HostConfig) -> Value {
    let mut context = json!({
        "session": { "sessionId": config.session_id },
        "client": { "name": "clinch", "version": env!("CARGO_PKG_VERSION") },
        "workspaceInfo": workspace::info(&config.workspace),
        "cwd": config.cwd.as_ref().unwrap_or(&config.workspace).to_string_lossy(),
    });
    for (key, value) in &config.context {
        context[key] = value.clone();
    }
    context
}

fn new_session_id() -> String {
    static SESSIONS: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let count = SESSIONS.fetch_add(1, Ordering::Relaxed);
    format!("{}_{}_{count}", now.as_millis(), std::process::id())
}
