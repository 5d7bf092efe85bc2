//! What a host is built from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clinch_base::dirs::Dirs;
use clinch_base::event::Listener;
use clinch_base::files::{RealPath, real_path};
use clinch_sandbox::Grants;
use clinch_sandbox::plan::Inspector;
use clinch_store::owner::{Owner, OwnerId};
use clinch_store::permissions::Limits;
use serde_json::{Map, Value};

use crate::access_log::Observer;

#[derive(Clone)]
pub struct HostConfig {
    /// The `clinch` executable that keepers and workers run.
    pub binary: PathBuf,
    /// The user's folders. They are protected whatever the purpose.
    pub dirs: Dirs,
    pub workspace: PathBuf,
    /// The folder that plugins start in, if that is not the workspace.
    pub cwd: Option<PathBuf>,
    /// Projects whose plugins may be loaded, besides the workspace's.
    pub other_projects: Vec<PathBuf>,
    /// Files, folders or installed names. With none, every enabled and trusted plugin is selected.
    pub plugins: Vec<PathBuf>,
    /// What a plugin's `providerIds` are matched against.
    pub provider: Option<String>,
    /// What a plugin's `modelIds` are matched against.
    pub model: Option<String>,
    /// Grants for every plugin, besides its stored ones.
    pub grants: Grants,
    /// Grants for one plugin each, which are not stored.
    pub plugin_grants: Vec<(OwnerId, Grants)>,
    /// Limits for every plugin, in place of its stored ones.
    pub limits: Limits,
    /// Who is served, as the log names it: an agent, or else the way in.
    pub agent: Option<String>,
    /// The id that plugins are told. With none, the host makes one up.
    pub session_id: Option<String>,
    /// Fields that replace the host's own in the context that `setup` is given.
    pub context: Map<String, Value>,
    pub tracking: Tracking,
    pub laziness: Laziness,
    pub debugging: Option<Debugging>,
    /// Hears every event. It must not block.
    pub listener: Listener,
    /// Hears what plugins are refused and, in an audit, all else that they touch.
    pub observer: Option<Observer>,
    pub is_audited: bool,
}

/// Which changes make a reload start a running plugin anew.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tracking {
    /// There are no reloads, so nothing is fingerprinted.
    Off,
    /// Those that commands make: to its install, grants, limits or trust.
    Commands,
    /// Edits of its files too.
    Sources,
    /// The same, and a plugin that has failed is always tried again.
    Failures,
}

/// Whether a plugin whose load is on record is left unstarted until it is needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Laziness {
    Off,
    /// Not if it is the only one, since a call follows at once.
    AmongSeveral,
    On,
}

impl HostConfig {
    pub fn new(binary: impl Into<PathBuf>, dirs: Dirs, workspace: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            dirs,
            workspace: workspace.into(),
            cwd: None,
            other_projects: Vec::new(),
            plugins: Vec::new(),
            provider: None,
            model: None,
            grants: Grants::default(),
            plugin_grants: Vec::new(),
            limits: Limits::default(),
            agent: None,
            session_id: None,
            context: Map::new(),
            tracking: Tracking::Off,
            laziness: Laziness::Off,
            debugging: None,
            listener: Arc::new(drop),
            observer: None,
            is_audited: false,
        }
    }
}

/// Why code is run, which decides what it sees of the user's.
#[derive(Clone)]
pub enum Purpose {
    /// Plugins do the user's work: in the workspace, with their stored grants and their data.
    Live,
    /// One plugin is examined or tested. It gets an empty home and a scratch folder, and neither
    /// the user's project nor its stored grants.
    Check(Box<Check>),
    /// No plugin runs: this is for the agent's loop and for a package's install scripts. They may
    /// write the workspace, which is a scratch folder, and nothing that is stored applies.
    Internal,
}

impl Purpose {
    /// Whether `plugin allow` would lift a refusal, now or once the plugin is installed.
    pub(crate) fn can_store_grants(&self) -> bool {
        match self {
            Self::Live => true,
            Self::Check(check) => check.store.is_none(),
            Self::Internal => false,
        }
    }
}

#[derive(Clone)]
pub struct Check {
    /// The package or the file that every entry is taken to belong to.
    pub owner: Owner,
    /// A folder that the plugin may write. The workspace is, or lies in, this folder.
    pub scratch: RealPath,
    /// A throwaway folder to use in place of the user's store and settings. Without one, the
    /// plugin is taken to be installed, so its stored limits apply.
    pub store: Option<PathBuf>,
    /// Compiled code is cached under this path, where the plugin will be once it is installed. With
    /// `None`, nothing is cached.
    pub cache_for: Option<RealPath>,
    /// Added to the plugin's `process.env`.
    pub variables: BTreeMap<String, String>,
    /// The variables that it does not get.
    pub withheld: Vec<String>,
}

impl Check {
    pub fn new(owner: Owner, scratch: &Path) -> Self {
        Self {
            owner,
            scratch: real_path(scratch),
            store: None,
            cache_for: None,
            variables: BTreeMap::new(),
            withheld: Vec::new(),
        }
    }
}

impl From<Check> for Purpose {
    fn from(check: Check) -> Self {
        Self::Check(Box::new(check))
    }
}

/// Lets a debugger attach to each worker. It lifts the time limits, since a plugin may stand at a
/// breakpoint.
#[derive(Clone)]
pub struct Debugging {
    pub inspector: Inspector,
    /// Is told a plugin's label, and the URL at which its worker is listening.
    pub announce: fn(&str, &str),
}
