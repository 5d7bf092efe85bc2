//! The MCP servers that plugins register.

#[cfg(target_os = "linux")]
mod exec;
#[cfg(target_os = "linux")]
mod sessions;
mod syncing;

use std::fs;

use serde_json::{Value, json};

use super::{CLINE, configure, saved};
use crate::install::packages::{package, with};
use crate::support::{Sandbox, fixture};

fn reporter() -> String {
    fs::read_to_string(fixture("mcp/reporter.cjs")).unwrap()
}

/// The source of a plugin. `servers` is a JavaScript expression for a list.
fn source(name: &str, servers: impl ToString) -> String {
    format!(
        "export default {{ name: {name:?}, manifest: {{ capabilities: ['mcp'] }},\n\
         setup(api) {{ for (const server of {}) api.registerMcpServer(server) }} }};\n",
        servers.to_string()
    )
}

/// A plugin package with `reporter.cjs` in it. `id` is `name@version`.
fn registering(id: &str, servers: impl ToString) -> Value {
    let source = source(id.split('@').next().unwrap(), servers);
    let files = json!({ "index.js": source, "reporter.cjs": reporter() });
    with(package(id, json!({})), files)
}

fn program(name: &str, command: &str, args: &[&str]) -> Value {
    json!({ "name": name, "transport": { "type": "stdio", "command": command, "args": args } })
}

fn local(name: &str, env: Value) -> Value {
    with(
        program(name, "node", &["reporter.cjs"]),
        json!({ "env": env }),
    )
}

fn remote(name: &str, url: &str) -> Value {
    json!({ "name": name, "transport": { "type": "streamableHttp", "url": url } })
}

fn synced(sandbox: &Sandbox) -> Value {
    saved(sandbox, CLINE)
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    let mut names: Vec<_> = synced(sandbox)
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect();
    names.sort();
    names
}

/// Edits the settings as a user would.
fn edit(sandbox: &Sandbox, change: impl FnOnce(&mut Value)) {
    let mut servers = synced(sandbox);
    change(&mut servers);
    configure(sandbox, CLINE, servers);
}

/// What the tool `report` found, from its result.
fn findings(result: &Value) -> Value {
    let text = result["content"][0]["text"].as_str();
    serde_json::from_str(text.unwrap_or_else(|| panic!("{result}"))).unwrap()
}
