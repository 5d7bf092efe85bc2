//! What the host tells a keeper to run.

use std::ffi::OsString;
use std::io::{self, Read};
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Policy;

/// The `argv[0]` that makes the binary a keeper, and its child a worker.
pub const WORKER_NAME: &str = "clinch-worker";
/// The status of a keeper or a worker that has hit the memory limit.
pub const OUT_OF_MEMORY: i32 = 250;
/// A server's status when its command or its folder is missing, as a shell's would be.
pub const NOT_FOUND: u8 = 127;

/// The first thing on a keeper's socket. Its length comes before it, so that the keeper reads
/// nothing that is meant for the worker.
#[derive(Deserialize, Serialize)]
pub(crate) struct Plan {
    pub program: Program,
    pub policy: Policy,
    pub memory_mib: Option<u32>,
}

/// How a worker offers itself to a debugger.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Inspector {
    /// If the port is taken, the next free one is used.
    pub address: SocketAddr,
    /// Whether the worker waits for a debugger, and pauses at the plugin's first statement.
    pub breaks: bool,
}

#[derive(Deserialize, Serialize)]
pub enum Program {
    /// The JavaScript runtime.
    Worker {
        paths: PluginPaths,
        /// Whether the accesses that are allowed are reported too.
        is_audited: bool,
        inspector: Option<Inspector>,
    },
    /// A lifecycle script.
    Shell(String),
    /// A plugin's MCP server. Each later byte on the socket is a signal to pass on to it.
    Server(ServerCommand),
}

#[derive(Deserialize, Serialize)]
pub struct ServerCommand {
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// The plugin chose these, so the keeper, which is not confined, must not be started with them.
    pub variables: Vec<(String, OsString)>,
    /// The inherited descriptor that is to be its standard input.
    pub input: RawFd,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct PluginPaths {
    pub entry: PathBuf,
    /// The link that is `process.execPath`.
    pub node: PathBuf,
    pub cache: Option<PathBuf>,
}

impl Plan {
    pub fn is_confined(&self) -> bool {
        !self.policy.grants.is_all()
    }

    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let json = serde_json::to_vec(self)?;
        Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
    }

    pub fn read(socket: &mut impl Read) -> io::Result<Self> {
        let mut length = [0; 8];
        socket.read_exact(&mut length)?;
        Ok(serde_json::from_reader(io::BufReader::new(
            socket.take(u64::from_le_bytes(length)),
        ))?)
    }
}
