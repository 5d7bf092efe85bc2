//! What a plugin is given, and what becomes of what it registers.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use clinch::{ErrorKind, Event, Session};
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, eventually, fixture, plugin};

async fn contract(sandbox: &Sandbox) -> Session {
    sandbox.session(&[&fixture("plugins/contract")]).await
}

#[tokio::test]
async fn setup_and_tools_get_their_contexts() {
    let sandbox = Sandbox::new();
    let session = contract(&sandbox).await;
    let root = sandbox.root.to_str().unwrap();

    let setup = session.call_tool("setup_context", json!({})).await.unwrap();
    assert_eq!(
        setup["client"],
        json!({ "name": "clinch", "version": env!("CARGO_PKG_VERSION") })
    );
    assert_eq!(setup["functions"], json!(["emitEvent", "onDispose"]));
    assert_eq!(
        setup["sessionEnv"],
        json!({ "cwd": root, "workspaceInfo": setup["workspaceInfo"] })
    );
    for folder in [
        &setup["cwd"],
        &setup["processCwd"],
        &setup["workspaceInfo"]["rootPath"],
    ] {
        assert_eq!(folder, root);
    }

    let tool = session.call_tool("tool_context", json!({})).await.unwrap();
    assert!(setup["session"]["sessionId"].is_string());
    assert_eq!(tool["sessionId"], setup["session"]["sessionId"]);
    assert_eq!(tool["metadata"]["sessionId"], tool["sessionId"]);
    assert_eq!(
        tool["snapshot"]["pendingToolCalls"],
        json!([tool["toolCallId"]])
    );
    assert_eq!(
        (&tool["cwd"], &tool["aborted"]),
        (&json!(root), &json!(false))
    );
}

#[test]
fn workspace_info_agrees_with_git() {
    let sandbox = Sandbox::new();
    let git = |line: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"])
            .args(line.split(' '));
        git.current_dir(&sandbox.root)
            .env("HOME", sandbox.at("home"));
        sandbox.run(&mut git, "").success().stdout.trim().to_owned()
    };
    let info = |workspace: &str| {
        let args = [
            "call",
            "setup_context",
            "--plugin",
            &fixture("plugins/contract"),
            "--workspace",
            workspace,
        ];
        sandbox.clinch(&args).success().json()["workspaceInfo"].take()
    };
    sandbox.write("repo/src/a.txt", "");
    git("-C repo init -b feature/x");
    git("-C repo commit --allow-empty -m one");
    git("-C repo remote add origin https://user:token@example.com/a/b.git");
    git("-C repo remote add fork git@example.com:c/b.git");
    let mut expected = json!({
        "rootPath": "[root]/repo/src",
        "hint": "src",
        "associatedRemoteUrls": ["origin: https://example.com/a/b.git", "fork: git@example.com:c/b.git"],
        "latestGitCommitHash": git("-C repo rev-parse HEAD"),
        "latestGitBranchName": "feature/x",
    });
    assert_eq!(info("repo/src"), expected);
    git("-C repo pack-refs --all");
    assert_eq!(info("repo/src"), expected);

    git("-C repo worktree add --detach ../linked");
    expected["rootPath"] = "[root]/linked".into();
    expected["hint"] = "linked".into();
    expected
        .as_object_mut()
        .unwrap()
        .remove("latestGitBranchName");
    assert_eq!(info("linked"), expected);
}

#[tokio::test]
async fn events_arrive_in_order_under_the_plugins_name() {
    let sandbox = Sandbox::new();
    contract(&sandbox)
        .await
        .call_tool("emit", json!({}))
        .await
        .unwrap();
    let describe = |event| match event {
        Event::ToolUpdate { tool, update, .. } => json!([tool, update]),
        Event::Emitted {
            plugin,
            name,
            payload,
            ..
        } => json!([plugin, name, payload]),
        other => panic!("{other:?}"),
    };
    let log = json!({ "level": "error", "pluginName": "contract", "message": "logged", "metadata": { "error": { "code": 7 } } });
    let metric = json!({ "pluginName": "contract", "kind": "metric", "metric": "counter", "name": "calls", "value": 1 });
    let expected = json!([
        ["emit", { "step": 1 }],
        ["contract", "from_tool", 1],
        ["contract", "from_setup", null],
        ["contract", "steer_message", { "prompt": "go on" }],
        ["contract", "plugin_log", log],
        ["contract", "plugin_telemetry", metric],
        ["contract", "automation_event", { "eventId": "e1" }],
    ]);
    assert_eq!(
        sandbox
            .events()
            .into_iter()
            .map(describe)
            .collect::<Value>(),
        expected
    );
}

#[tokio::test]
async fn cleanups_run_last_first_whatever_one_throws() {
    let sandbox = Sandbox::new();
    sandbox.let_write(fixture("plugins/contract"));
    let session = contract(&sandbox).await;
    session
        .call_tool("clean_up_into", json!({ "file": "log" }))
        .await
        .unwrap();
    assert_eq!(sandbox.read("log"), "");
    session.close().await;
    assert_eq!(sandbox.read("log"), "last\nfirst\nexit\n");
    assert_eq!(
        sandbox.warnings(),
        [r#"plugin "contract", dispose: this cleanup throws"#]
    );
}

#[tokio::test]
async fn timers_and_sockets_run_between_calls() {
    let sandbox = Sandbox::new();
    let options = sandbox
        .options(&[&fixture("plugins/contract")])
        .allow_net("127.0.0.1");
    let session = Session::start(options).await.unwrap();
    let port = session.call_tool("listen", json!({})).await.unwrap();
    let ticks = || -> u64 {
        let mut socket = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        socket.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        response.lines().last().unwrap().parse().unwrap()
    };
    let first = ticks();
    eventually("the timer ticks", || ticks() > first);
}

#[test]
fn rules_are_resolved_each_time() {
    let body = "
        assert.deepEqual(await session.rules(), ['Be brief.', 'Read 1 times.', 'Use echo.']);
        assert.equal((await session.rules())[1], 'Read 2 times.');";
    Sandbox::new().in_harness(&["contract/index.ts"], body);
}

#[test]
fn message_builders_chain_and_nonsense_is_ignored() {
    let body = "
        const message = (content) => ({ role: 'user', content });
        const built = await session.buildMessages([message('asked')]);
        assert.deepEqual(built, [message('added'), message('asked')]);";
    Sandbox::new().in_harness(&["contract/index.ts"], body);
}

#[test]
fn skills_come_from_the_package_that_declares_the_entry() {
    let sandbox = Sandbox::new();
    let install = "home/.cline/plugins/_installed/git/x-0123";
    sandbox.write(
        &format!("{install}/package.json"),
        r#"{"cline":{"plugins":[{"paths":["./package/a.ts","./package/b.ts"]}]}}"#,
    );
    for name in ["a", "b"] {
        sandbox.write(
            &format!("{install}/package/{name}.ts"),
            plugin(name, name, "1"),
        );
    }
    sandbox.write(
        &format!("{install}/package/skills/plain/SKILL.md"),
        "\u{feff}No front matter\r\n",
    );
    sandbox.write(
        &format!("{install}/package/skills/bad/SKILL.md"),
        "---\nname: [\n---\nBody",
    );
    sandbox.write(".cline/plugins/loose.ts", plugin("loose", "loose", "1"));
    sandbox.write(
        ".cline/plugins/skills/stray/SKILL.md",
        "A loose file has no skills",
    );
    sandbox.trust();

    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let requests = [
        json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 1, "method": "resources/list" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "resources/read", "params": { "uri": "skill://plain/SKILL.md" } }),
    ];
    let input = requests.map(|request| format!("{request}\n")).concat();
    let run = sandbox
        .run(&mut sandbox.command(&["serve"]), &input)
        .success();
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let replies: Vec<_> = run.stdout.lines().map(parse).collect();
    let result = |id| &replies.iter().find(|reply| reply["id"] == id).unwrap()["result"];

    let skill =
        json!({ "uri": "skill://plain/SKILL.md", "name": "plain", "mimeType": "text/markdown" });
    assert_eq!(result(1)["resources"], json!([skill]));
    assert_eq!(result(2)["contents"][0]["text"], "No front matter");
    assert_contains(&run.stderr, "skills/bad/SKILL.md: line 3: ");
}

#[tokio::test]
async fn calls_overlap_and_a_dropped_one_is_aborted() {
    let sandbox = Sandbox::new();
    let source = "
        const aborted = Promise.withResolvers(), started = Promise.withResolvers();
        export default { name: 'p', manifest: { capabilities: ['tools'] }, setup(api) {
          api.registerTool({ name: 'wait', execute: (_, { signal }) => new Promise(() => {
            signal.onabort = () => aborted.resolve(signal.reason.message);
            started.resolve();
          }) });
          api.registerTool({ name: 'started', execute: () => started.promise });
          api.registerTool({ name: 'reason', execute: () => aborted.promise });
        } };";
    sandbox.write("p.ts", source);
    let session = sandbox.session(&["p.ts"]).await;
    tokio::select! {
        outcome = session.call_tool("wait", json!({})) => panic!("{outcome:?}"),
        outcome = session.call_tool("started", json!({})) => outcome.unwrap(),
    };
    assert_eq!(
        session.call_tool("reason", json!({})).await.unwrap(),
        "the call was cancelled"
    );
}

#[test]
fn a_session_can_be_used_from_any_task() {
    fn assert_send(_: impl Future + Send) {}
    let options = Sandbox::new().options(&[]);
    assert_send(async move {
        let session = Session::start(options).await.unwrap();
        let _ = session.call_tool("", Value::Null).await;
        session.close().await;
    });
}

#[tokio::test]
async fn an_embedder_can_tell_failures_apart_by_kind() {
    let sandbox = Sandbox::new();
    let source = r#"export default { name: "p", manifest: { capabilities: ["tools"] }, setup(api) {
        const inputSchema = { type: "object", required: ["n"] };
        api.registerTool({ name: "strict", inputSchema, execute: () => 1 });
        api.registerTool({ name: "throws", execute() { throw new Error("timed out") } });
        api.registerTool({ name: "hangs", timeoutMs: 1, execute: () => new Promise(() => {}) });
        api.registerTool({ name: "exits", execute: () => process.exit(3) });
    } };"#;
    let entry = sandbox.write("p.ts", source);
    let session = sandbox.session(&[entry.to_str().unwrap()]).await;
    for (tool, kind) in [
        ("absent", ErrorKind::NotFound),
        ("strict", ErrorKind::InvalidInput),
        ("throws", ErrorKind::Threw),
        ("hangs", ErrorKind::TimedOut),
        ("exits", ErrorKind::Crashed),
    ] {
        let error = session.call_tool(tool, json!({})).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
}
