//! An MCP server, as it is configured.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// Its texts may still hold `${env:NAME}`, which is expanded only at launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub name: String,
    pub transport: Transport,
    pub is_disabled: bool,
    /// For connecting, and for each request.
    pub timeout: Option<Duration>,
    /// The tools that need no approval, by the server's own names for them.
    pub auto_approve: Vec<String>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    Stdio(Stdio),
    /// With `is_assumed`, the entry states no type.
    Sse {
        remote: Remote,
        is_assumed: bool,
    },
    StreamableHttp(Remote),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stdio {
    pub command: String,
    pub args: Vec<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

/// Where a server was declared.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// Cline's settings file, the only one that Cline reads.
    Cline(PathBuf),
    /// `mcp.json` in Cline's folder.
    User(PathBuf),
    /// A project's `.cline/mcp.json`.
    Project(PathBuf),
    /// A plugin, by its name.
    Plugin(String),
}
