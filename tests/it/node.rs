//! Threads, WebAssembly, addons, and the binary standing in for `node`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, fixture};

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

#[test]
fn exec_path_takes_nodes_command_line() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "args.ts",
        "const args: string[] = process.argv.slice(2); console.log(args.join());",
    );
    sandbox.write(
        "tool",
        "#!/usr/bin/env node\nconsole.log(globalThis.early); process.exitCode = 5;",
    );
    sandbox.write("early.js", "globalThis.early = 'early';");
    sandbox.write(
        "late.mjs",
        "process.on('exit', () => console.log('exit')); setTimeout(() => console.log('timer'));",
    );
    sandbox.write(
        "old.cts",
        "const fs: object = require('fs'); console.log(typeof fs);",
    );
    sandbox.write("bad.js", "const a = ;");
    let node = |args: Value| {
        call(
            &sandbox,
            "node",
            json!({ "args": args, "input": "console.log('from stdin')" }),
        )
    };
    let forking = "if (process.send) console.log('ran twice'); else child_process.fork('old.cts')";
    for (args, status, stdout) in [
        (
            json!(["--no-warnings", "args.ts", "call", "--help"]),
            0,
            "call,--help\n",
        ),
        (json!(["-r", "./early.js", "tool"]), 5, "early\n"),
        (
            json!([
                "--import",
                "./early.js",
                "-p",
                "early + path.sep + process.argv.slice(1)",
                "x"
            ]),
            0,
            "early/x\n",
        ),
        (
            json!(["-e", "import { EOL } from 'os'; console.log(EOL.length)"]),
            0,
            "1\n",
        ),
        (
            json!(["--input-type=module", "-e", "console.log(await 2)"]),
            0,
            "2\n",
        ),
        (json!(["-e", forking, "--no-warnings"]), 0, "object\n"),
        (json!(["old.cts"]), 0, "object\n"),
        (json!(["late.mjs"]), 0, "timer\nexit\n"),
        (json!([]), 0, "from stdin\n"),
        (json!(["--check", "early.js"]), 0, ""),
    ] {
        assert_eq!(
            node(args),
            json!({ "status": status, "stdout": stdout, "stderr": "" })
        );
    }
    for (args, status, complaint) in [
        (
            json!(["-e", "throw new Error('thrown')"]),
            1,
            "Error: thrown",
        ),
        (json!(["missing.js"]), 1, "Cannot find module 'missing.js'"),
        (json!(["-c", "bad.js"]), 1, "bad.js:1:11"),
        (json!(["--watch", "tool"]), 9, "--watch is not supported"),
    ] {
        let run = node(args);
        assert_eq!(run["status"], status, "{run}");
        assert_contains(run["stderr"].as_str().unwrap(), complaint);
    }
}
