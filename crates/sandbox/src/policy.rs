//! The rules for one process. The runtime asks them about each access, and `kernel` enforces them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::host_pattern::HostPattern;
use super::{Grants, Permission};

pub const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];

/// All its paths are real ones, but for `system`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Policy {
    /// Programs, libraries and toolchains. Many do not exist.
    pub system: Vec<PathBuf>,
    /// The plugin's code, and what lies around it and the workspace.
    pub read: Vec<PathBuf>,
    pub workspace: Option<PathBuf>,
    /// Writable, and nobody else's.
    pub private: Vec<PathBuf>,
    /// The empty folder, among the private ones, that a trial has for its home.
    pub scratch_home: Option<PathBuf>,
    /// Not writable, even inside the workspace or a granted folder.
    pub protected: Vec<PathBuf>,
    /// Reachable on the way to a granted host.
    pub proxies: Vec<HostPattern>,
    pub grants: Grants,
    #[serde(skip)]
    pub real_system: OnceLock<Vec<PathBuf>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    /// Any plugin may.
    Allowed,
    Granted,
    Denied,
    /// Denied, although it lies in a writable folder.
    Protected,
    /// A variable or a file that there was nothing to withhold of.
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
    /// It takes a grant of the folder around the path, as making or removing a file does.
    pub needs_folder: bool,
    /// What was run.
    pub program: Option<String>,
}

impl Access {
    /// An audited trial reports such a path as it would be on a user's machine.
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
    pub fn shared(&self) -> impl Iterator<Item = &PathBuf> {
        self.workspace.iter().chain(self.grants.writable())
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

    pub fn reading(&self, path: &Path) -> Verdict {
        match is_within(path, self.read.iter().chain(&self.workspace)) || self.is_routine(path) {
            true => Verdict::Allowed,
            false => self.by_grant(&Permission::Read(path.to_owned())),
        }
    }

    /// `is_whole` is for what also affects all that is inside the path, as renaming it does.
    pub fn writing(&self, path: &Path, is_whole: bool) -> Verdict {
        if self.is_private(path) {
            return Verdict::Allowed;
        }
        let is_open = |root: &PathBuf| {
            let is_hit = |guarded: &PathBuf| {
                path.starts_with(guarded) || is_whole && guarded.starts_with(path)
            };
            let mut inside = self
                .protected
                .iter()
                .filter(|guarded| guarded.starts_with(root) && *guarded != root);
            // A grant of a repository's own folder is not one of its hooks.
            let project = root
                .parent()
                .filter(|_| root.ends_with(".git") && path != root)
                .unwrap_or(root);
            path.starts_with(root)
                && path
                    .strip_prefix(project)
                    .is_ok_and(|rest| !is_planting(rest, is_whole))
                && !inside.any(is_hit)
        };
        if self.workspace.iter().any(is_open) {
            Verdict::Allowed
        } else if self.grants.is_all() || self.grants.writable().any(is_open) {
            Verdict::Granted
        } else if is_within(path, self.shared()) {
            Verdict::Protected
        } else {
            Verdict::Denied
        }
    }

    /// A socket in the workspace leads to a program that is not confined.
    pub fn connecting(&self, socket: &Path) -> Verdict {
        match self.is_private(socket) {
            true => Verdict::Allowed,
            false => self.by_grant(&Permission::Write(socket.to_owned())),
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

/// Whether git or Cline would run what is written there, in a project at any depth.
pub(super) fn is_planting(path: &Path, is_whole: bool) -> bool {
    // Some file systems ignore case.
    let path = path.to_string_lossy().to_lowercase();
    let names: Vec<_> = path.split('/').collect();
    (0..names.len()).any(|index| match &names[index..] {
        [".cline", ..] | [".clinerules", "hooks", ..] | [".git"] => true,
        [".clinerules"] | [".git", "modules" | "worktrees", ..] if is_whole => true,
        [".git", rest @ ..] => {
            let mut rest = rest
                .iter()
                .take_while(|name| !matches!(**name, "refs" | "logs"));
            rest.any(|name| matches!(*name, "hooks" | "config" | "config.worktree" | "commondir"))
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_git_or_cline_would_run_is_planting() {
        for (path, expected) in [
            (".git/hooks/pre-commit", true),
            ("vendor/x/.GIT/Config", true),
            (".git/modules/a/b/hooks/x", true),
            (".git/commondir", true),
            ("sub/.git", true),
            ("sub/.cline/mcp.json", true),
            (".clinerules/hooks/PreToolUse", true),
            (".clinerules/style.md", false),
            (".git/refs/heads/config", false),
            (".git/index", false),
            (".github/config", false),
            ("src/hooks/use.ts", false),
        ] {
            assert_eq!(is_planting(Path::new(path), false), expected, "{path}");
        }
    }
}
