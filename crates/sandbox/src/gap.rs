//! What a system may be unable to enforce.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that this system cannot enforce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Gap {
    /// The kernel enforces nothing at all.
    Confinement,
    /// A child process can write the protected paths.
    ProtectedPaths,
    Truncation,
    Ports,
    Signals,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Confinement => "this system lacks Landlock or seccomp, so only the runtime's checks confine plugins; programs and native addons would be held to nothing, and so need a grant",
            Self::ProtectedPaths => "user namespaces are not available, so a program that a plugin starts can write to .git/hooks, .git/config, .cline and .clinerules/hooks",
            Self::Truncation => "before Linux 6.2, a program that a plugin starts can empty any file of yours",
            Self::Ports => "before Linux 6.7, a program started by a plugin with a network grant can reach every port",
            Self::Signals => "before Linux 6.12, a plugin can send signals to your other processes",
        })
    }
}
