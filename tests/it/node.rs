//! Node's modules, WebAssembly, addons, and the binary standing in for `node`.

use std::fs;
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use crate::peer;
use crate::support::{Sandbox, fixture, through};

/// With nothing on `PATH`, as on a machine with no Node.
fn call(sandbox: &Sandbox, tool: &str, input: Value) -> Value {
    let mut command = sandbox.command(&[
        "call",
        tool,
        &input.to_string(),
        "--plugin",
        &fixture("plugins/node"),
        "--allow-net=127.0.0.1",
    ]);
    sandbox
        .run(command.env("PATH", "/nonexistent"), "")
        .success()
        .json()
}

#[test]
fn threads_wasm_and_fetch_work() {
    let sandbox = Sandbox::new();
    assert_eq!(
        call(&sandbox, "thread", json!({})),
        json!(["function", 7, 2])
    );
    assert_eq!(call(&sandbox, "wasm", json!({})), 42);
    assert_eq!(call(&sandbox, "fetch", json!({})), "there and back");
}

#[test]
fn a_native_addon_loads() {
    let sandbox = Sandbox::new();
    let addon = sandbox.root.join("answer.node");
    let mut compile = Command::new("cc");
    compile
        .args(["-shared", "-fPIC", &fixture("plugins/node/addon.c"), "-o"])
        .arg(&addon);
    if cfg!(target_os = "macos") {
        compile.args(["-undefined", "dynamic_lookup"]);
    }
    sandbox.run(&mut compile, "").success();
    assert_eq!(call(&sandbox, "addon", json!({ "path": addon })), 42);
}

#[test]
fn fork_passes_arguments_messages_and_the_status() {
    let message = json!({ "message": "ping", "args": ["--flag", "word"], "isMain": true });
    assert_eq!(
        call(&Sandbox::new(), "fork", json!({})),
        json!({ "message": message, "status": 4 })
    );
}

#[test]
fn exec_path_is_node_directly_through_a_shell_and_on_the_path() {
    assert_eq!(
        call(&Sandbox::new(), "exec_path", json!({})),
        json!(["node", true, "42\n", true])
    );
}

/// Runs each case of a file in `tests/node/cases`, with Node and in a plugin.
fn behaves_like_node(module: &str) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/cases");
    let source = fs::read_to_string(format!("{folder}/{module}.ts")).unwrap();
    let exports = Regex::new(r"(?m)^export (?:async )?function (\w+)").unwrap();
    assert!(exports.is_match(&source));
    let (index, read) = (
        format!("{folder}/index.ts"),
        format!("--allow-read={folder}"),
    );
    for (_, [name]) in exports.captures_iter(&source).map(|found| found.extract()) {
        let sandbox = Sandbox::new();
        let mut node = peer::program("node", &sandbox);
        node.args([&index, module, name]);
        let input = json!({ "module": module, "name": name }).to_string();
        let mut clinch = sandbox.command(&["call", "run", &input, "--plugin", &index]);
        clinch.args([&read, "--allow-net=127.0.0.1"]);
        for (host, command) in [("Node", node), ("clinch", clinch)] {
            // Most of these faults are hangs. The limit only ends a failing test.
            let run = sandbox.run(&mut through("timeout", &["120"], &command), "");
            let outcome = (run.status, run.stdout.trim());
            assert_eq!(
                outcome,
                (Some(0), "\"passed\""),
                "{name} in {host}: {}",
                run.stderr
            );
        }
    }
}

#[test]
fn child_process_behaves_like_nodes() {
    behaves_like_node("child-process");
}

#[test]
fn fs_behaves_like_nodes() {
    behaves_like_node("fs");
}

#[test]
fn http_behaves_like_nodes() {
    behaves_like_node("http");
}

#[test]
fn net_behaves_like_nodes() {
    behaves_like_node("net");
}

#[test]
fn sqlite_behaves_like_nodes() {
    behaves_like_node("sqlite");
}

#[test]
fn worker_threads_behaves_like_nodes() {
    behaves_like_node("worker-threads");
}
