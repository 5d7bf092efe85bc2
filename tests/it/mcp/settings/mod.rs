//! The settings files, and the commands that show and change them.

mod cline;
mod config;
mod editing;
mod locking;
mod reading;
mod trust;
mod wizard;

use serde_json::Value;

use super::{CLINE, PROJECT, USER, configure, saved};
use crate::support::{Run, Sandbox};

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
