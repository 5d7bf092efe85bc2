//! A server's tools, as a client's caller sees them.

use std::sync::Arc;

use serde_json::{Map, Value};

pub struct RemoteTool {
    /// The server's own name for the tool.
    pub name: String,
    /// The tool as the server listed it. Its `inputSchema` is known to be an object.
    pub definition: Map<String, Value>,
}

/// Receives each `{progress, total?, message?}` of a call.
pub type OnProgress = Arc<dyn Fn(Value) + Send + Sync>;

pub struct ToolList {
    pub tools: Arc<[RemoteTool]>,
    /// How many changes the server had announced when the list was requested.
    pub changes: u64,
}
