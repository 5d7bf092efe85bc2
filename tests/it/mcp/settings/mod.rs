//! The settings files, and the commands that show and change them.

mod cline;
mod config;
mod editing;
mod locking;
mod reading;
mod trust;
mod wizard;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox};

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

/// `line` is split as a shell would.
fn mcp(sandbox: &Sandbox, line: &str) -> Run {
    let words = shlex::split(line).unwrap();
    sandbox.run(sandbox.command(&["mcp"]).args(words), "")
}

fn list(sandbox: &Sandbox) -> Vec<Value> {
    serde_json::from_value(mcp(sandbox, "list --json").success().json()).unwrap()
}

/// `<scope> <name> <state>` for each entry.
fn states(sandbox: &Sandbox) -> Vec<String> {
    let words = |item: &Value| {
        ["scope", "name", "state"]
            .map(|key| item[key].as_str().unwrap())
            .join(" ")
    };
    list(sandbox).iter().map(words).collect()
}
