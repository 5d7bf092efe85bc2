//! What a confined process did or tried, and how that was judged.

use std::path::Path;

use clinch_base::protocol::Location;
use serde::{Deserialize, Serialize};

use crate::Permission;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    /// Any plugin may do it.
    Allowed,
    Granted,
    Denied,
    /// Denied, because another program would run what is written there, or because it is the log.
    Protected,
    /// Denied, because the file is a secret.
    Secret,
    /// The variable or the file does not exist, so nothing was withheld.
    Unset,
}

impl Verdict {
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Denied | Self::Protected | Self::Secret)
    }
}

/// What is done with a path.
#[derive(Clone, Copy, PartialEq)]
pub enum FileUse {
    Read,
    /// The file's content or metadata is changed. It may be created.
    Write,
    MakeFolder,
    /// The name of a plain file or an empty folder is made or removed.
    ChangeEntry,
    /// The name of a folder or a link is made or removed, which changes every path through it.
    ChangeTree,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Access {
    pub permission: Permission,
    pub verdict: Verdict,
    /// Whether it takes a grant of the folder around the path, as making or removing a file does.
    pub needs_folder: bool,
    /// The program that was run, if the access is one.
    pub program: Option<String>,
    /// The name of the child process that made the access, if the plugin itself did not.
    pub child: Option<String>,
    /// The line that made it. Only a worker in an audited check tells.
    pub caller: Option<Box<Location>>,
}

impl Access {
    pub fn new(permission: Permission, verdict: Verdict) -> Self {
        Self {
            permission,
            verdict,
            needs_folder: false,
            program: None,
            child: None,
            caller: None,
        }
    }

    pub fn path(&self) -> Option<&Path> {
        self.permission.path()
    }

    /// An audited check reports a path in its scratch home under `~`, as a user would have it.
    pub fn is_in_scratch_home(&self) -> bool {
        self.path().is_some_and(|path| path.starts_with("~"))
    }
}
