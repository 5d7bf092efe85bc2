//! Threads, WebAssembly, addons, and the binary standing in for `node`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Sandbox, fixture};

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
