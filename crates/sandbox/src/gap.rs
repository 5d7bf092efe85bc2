//! What a system may be unable to enforce.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why the kernel cannot hold a process to its policy. Only the runtime's checks then apply, so
/// whatever would get past them needs [`Permission::Run`](crate::Permission::Run).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Gap {
    Landlock,
    Broker,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self {
            Self::Landlock => "this system lacks Landlock",
            Self::Broker => {
                "this system does not let clinch answer a process's system calls, as happens under WSL 2, inside another sandbox, or where tracing is forbidden"
            }
        };
        write!(
            f,
            "{cause}, so only the runtime's checks confine plugins; programs, native addons and install scripts need a grant, and secrets cannot be tied to hosts"
        )
    }
}
