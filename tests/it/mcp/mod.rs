//! MCP servers.

mod client;
mod registered;
mod settings;

use serde_json::{Value, json};

use crate::support::Sandbox;

const CLINE: &str = "home/.cline/data/settings/cline_mcp_settings.json";
const USER: &str = "home/.cline/mcp.json";
const PROJECT: &str = ".cline/mcp.json";

fn configure(sandbox: &Sandbox, file: &str, servers: Value) {
    sandbox.write(file, format!("{:#}", json!({ "mcpServers": servers })));
}

/// A file's `mcpServers`.
fn saved(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str::<Value>(&sandbox.read(file)).unwrap()["mcpServers"].take()
}
