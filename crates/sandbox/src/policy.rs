//! The rules for one process. The runtime asks them about each access, and the kernel enforces them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clinch_base::files::RealPath;
use serde::{Deserialize, Serialize};

use super::host_pattern::HostPattern;
use super::{Grants, Permission};
use crate::protected::is_auto_run;

pub const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Policy {
    /// Programs, libraries and toolchains, which are readable. Many do not exist, so their links
    /// are followed only when a path is judged.
    pub system: Vec<PathBuf>,
    /// What else is readable: the plugin's code, its packages and the workspace's repository.
    pub read: Vec<RealPath>,
    pub workspace: Option<RealPath>,
    /// Writable folders that belong to this process alone.
    pub private: Vec<RealPath>,
    /// The empty folder, among the private ones, that a check has for its home.
    pub scratch_home: Option<PathBuf>,
    /// Paths that are not writable, even inside the workspace or a granted folder.
    pub protected: Vec<RealPath>,
    /// The proxies that it may reach on the way to a granted host.
    pub proxies: Vec<HostPattern>,
    pub grants: Grants,
    #[serde(skip)]
    pub(crate) real_system: OnceLock<Vec<PathBuf>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    /// Any plugin may do it.
    Allowed,
    Granted,
    Denied,
    /// Denied, although it lies in a writable folder.
    Protected,
    /// The variable or the file does not exist, so nothing was withheld.
    Unset,
}

impl Verdict {
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Denied | Self::Protected)
    }
}

/// Something that a plugin did, or tried to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Access {
    pub permission: Permission,
    pub verdict: Verdict,
    /// Whether it takes a grant of the folder around the path, as making or removing a file does.
    pub needs_folder: bool,
    /// The program that was run, if the access is one.
    pub program: Option<String>,
}

impl Access {
    /// An audited check reports a path in its scratch home under `~`, as a user would have it.
    pub fn is_in_scratch_home(&self) -> bool {
        matches!(&self.permission, Permission::Read(path) | Permission::Write(path) if path.starts_with("~"))
    }

    pub fn new(permission: Permission, verdict: Verdict) -> Self {
        Self {
            permission,
            verdict,
            needs_folder: false,
            program: None,
        }
    }
}

impl Policy {
    /// The folders that it may write and that others use.
    pub fn shared_writable(&self) -> impl Iterator<Item = &Path> {
        self.workspace
            .as_deref()
            .into_iter()
            .chain(self.grants.writable())
    }

    /// Whether the path is of no interest to an audit.
    pub fn is_routine(&self, path: &Path) -> bool {
        let system = || {
            self.system
                .iter()
                .filter_map(|path| path.canonicalize().ok())
                .collect()
        };
        self.is_private(path) || is_within(path, self.real_system.get_or_init(system))
    }

    /// Whether any plugin may read a path, going by its spelling alone.
    pub fn is_readable_by_default(&self, path: &Path) -> bool {
        is_within(path, self.read.iter().chain(&self.workspace)) || self.is_routine(path)
    }

    pub fn reading(&self, path: &RealPath) -> Verdict {
        match self.is_readable_by_default(path) {
            true => Verdict::Allowed,
            false => self.by_grant(&Permission::Read(path.to_path_buf())),
        }
    }

    /// With `affects_contents`, the write affects all that is inside the path too, as a rename does.
    pub fn writing(&self, path: &RealPath, affects_contents: bool) -> Verdict {
        if self.is_private(path) {
            return Verdict::Allowed;
        }
        let path: &Path = path;
        let is_open = |root: &Path| {
            let is_hit = |protected: &RealPath| {
                path.starts_with(protected) || affects_contents && protected.starts_with(path)
            };
            let mut inside = self
                .protected
                .iter()
                .filter(|protected| protected.starts_with(root) && ***protected != *root);
            // A grant of a `.git` folder does not open the hooks and settings inside it.
            let project = root
                .parent()
                .filter(|_| root.ends_with(".git") && path != root)
                .unwrap_or(root);
            path.starts_with(root)
                && path
                    .strip_prefix(project)
                    .is_ok_and(|rest| !is_auto_run(rest, affects_contents))
                && !inside.any(is_hit)
        };
        if self.workspace.as_deref().is_some_and(is_open) {
            Verdict::Allowed
        } else if self.grants.is_all() || self.grants.writable().any(is_open) {
            Verdict::Granted
        } else if is_within(path, self.shared_writable()) {
            Verdict::Protected
        } else {
            Verdict::Denied
        }
    }

    /// Connecting takes a grant, since a socket in the workspace leads to a program that is not confined.
    pub fn connecting(&self, socket: &RealPath) -> Verdict {
        match self.is_private(socket) {
            true => Verdict::Allowed,
            false => self.by_grant(&Permission::Write(socket.to_path_buf())),
        }
    }

    pub fn by_grant(&self, permission: &Permission) -> Verdict {
        match self.grants.covers(permission) {
            true => Verdict::Granted,
            false => Verdict::Denied,
        }
    }

    fn is_private(&self, path: &Path) -> bool {
        is_within(path, &self.private) || is_within(path, DEVICES)
    }
}

pub fn is_within(path: &Path, roots: impl IntoIterator<Item = impl AsRef<Path>>) -> bool {
    roots.into_iter().any(|root| path.starts_with(root))
}
