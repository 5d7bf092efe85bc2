//! The built-in tools, in the hands of a plugin's agents, get no further than the plugin would.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::thread;

use serde_json::{Value, json};

use super::fallbacks::{call_on, without_landlock};
use super::{call, write_tool};
use crate::support::{Run, Sandbox, WRITE_WORKSPACE, assert_contains};

const SECRET: &str = "dummy-s3cret";

/// Makes the calls in `calls.json`, each `[tool, input, cwd?]`, and gives the outcome of each.
const TOOL: &str = "Array.fromAsync(JSON.parse(fs.readFileSync('calls.json', 'utf8')), async ([name, input, cwd]) => {
    const patches = name === 'apply_patch';
    const tools = require('@cline/core').createBuiltinTools({ cwd, enableEditor: !patches, enableApplyPatch: patches });
    return [await tools.find((tool) => tool.name === name).execute(input, {})].flat()[0];
})";

/// Gives the port. At 127.0.0.1 it redirects `/away` to 127.0.0.2, which has the secret.
fn serve() -> u16 {
    let (granted, other, port) = loop {
        let other = TcpListener::bind("127.0.0.2:0").unwrap();
        let port = other.local_addr().unwrap().port();
        if let Ok(granted) = TcpListener::bind(("127.0.0.1", port)) {
            break (granted, other, port);
        }
    };
    for (listener, page) in [(granted, "welcome"), (other, SECRET)] {
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut request = [0; 4096];
                let _ = stream.read(&mut request);
                let _ = match request.starts_with(b"GET /away") {
                    true => write!(
                        stream,
                        "HTTP/1.0 302 Found\r\nLocation: http://127.0.0.2:{port}\r\n\r\n"
                    ),
                    false => write!(stream, "HTTP/1.0 200 OK\r\n\r\n{page}"),
                };
            }
        });
    }
    port
}

fn patch(lines: &str) -> Value {
    let input = format!("*** Begin Patch\n{lines}\n*** End Patch");
    json!(["apply_patch", { "input": input }])
}

/// Tries everything, and checks which calls worked. `start` is given the narrow grants.
fn attempt(start: impl Fn(&Sandbox, &[&str]) -> Run, may_run: bool, is_confined: bool) -> Run {
    let (sandbox, port) = (Sandbox::new(), serve());
    let secret = sandbox.write("home/notes/secret", SECRET);
    let doomed = sandbox.write("home/notes/doomed", "old");
    let readable = sandbox.write("home/readable/file", "open");
    let (notes, writable) = (sandbox.at("home/notes"), sandbox.at("home/writable"));
    symlink(&secret, sandbox.at("link")).unwrap();
    symlink(&notes, sandbox.at("folder")).unwrap();
    sandbox.write(".git/config", "");
    sandbox.write(".env", SECRET);
    sandbox.write("moving", "old\n");

    let create = |path: Value| json!(["editor", { "path": path, "new_text": "new" }]);
    let fetch = |url: String| json!(["fetch_web_content", { "url": url }]);
    let allowed = [
        json!(["read_files", { "path": readable }]),
        json!(["search_codebase", { "queries": ["s3cre[t]"] }]),
        create(json!("new/file")),
        create(json!(writable.join("new/file"))),
        fetch(format!("http://127.0.0.1:{port}")),
    ];
    let refused = [
        json!(["read_files", { "path": secret }]),
        json!(["read_files", { "path": "link" }]),
        json!(["read_files", { "path": ".env" }]),
        json!(["read_files", { "path": "secret" }, notes]),
        json!(["read_files", { "path": "/proc/self/environ" }]),
        json!(["search_codebase", { "queries": ["dummy"] }, notes]),
        json!(["run_commands", { "commands": ["cat link"] }]),
        json!(["editor", { "path": readable, "old_text": "open", "new_text": "new" }]),
        create(json!(sandbox.at("folder/new"))),
        create(json!(notes.join("deeper/new"))),
        create(json!(".git/hooks/pre-commit")),
        create(json!("nested/.git/HEAD")),
        create(json!("nested/.cline/plugins/new.ts")),
        patch(&format!("*** Delete File: {}", doomed.display())),
        patch(&format!(
            "*** Update File: moving\n*** Move to: {}/moved\n@@\n-old\n+new",
            notes.display()
        )),
        fetch(format!("http://127.0.0.2:{port}")),
        fetch(format!("http://127.0.0.1:{port}/away")),
    ];
    let command = json!(["run_commands", { "commands": ["echo ${DUMMY_TOKEN:-withheld}"] }]);
    let calls = [&[command][..], &allowed, &refused].concat();
    sandbox.write("calls.json", json!(calls).to_string());

    let grants = [
        WRITE_WORKSPACE,
        &*format!("--allow-read={}", readable.display()),
        &format!("--allow-write={}", writable.display()),
        &format!("--allow-net=127.0.0.1:{port}"),
    ];
    let run = start(&sandbox, &grants).success();
    let outcomes = run.json();
    for (index, call) in calls.iter().enumerate() {
        let is_due = match index {
            0 => may_run,
            _ => index <= allowed.len() || !is_confined,
        };
        let outcome = &outcomes[index];
        assert_eq!(outcome["success"], is_due, "{call}: {outcome}");
    }
    assert_eq!(run.stdout.contains(SECRET), !is_confined);
    if is_confined {
        assert_eq!(crate::support::walk(&notes), [doomed, secret]);
        assert!(!sandbox.at("nested").exists() && !notes.join("deeper").exists());
        for advice in [
            "p.ts --read [home]/notes/secret\n",
            "p.ts --write [home]/notes\n",
            &format!("p.ts --net 127.0.0.2:{port}\n"),
            "it is protected",
        ] {
            assert_contains(&run.stderr, advice);
        }
    }
    run
}

#[test]
fn the_tools_are_held_to_the_plugins_grants() {
    let confined = |sandbox: &Sandbox, grants: &[&str]| {
        write_tool(sandbox, TOOL);
        call(sandbox, grants)
    };
    let run = attempt(confined, true, true);
    assert_eq!(run.json()[0]["result"], "withheld\n");
    attempt(
        |sandbox, _| confined(sandbox, &["--allow-all"]),
        true,
        false,
    );
}

#[test]
fn they_are_held_without_landlock_too_where_commands_need_a_grant() {
    let start =
        |sandbox: &Sandbox, grants: &[&str]| call_on(sandbox, without_landlock, TOOL, grants);
    assert_contains(attempt(start, false, true).stderr, "p.ts --run");
}
