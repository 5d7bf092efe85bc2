//! Memory, output, restarts and failing guards.

use clinch::Event;
use serde_json::json;

use super::{PLUGIN, call, write_tool};
use crate::support::{Sandbox, assert_contains, fixture, plugin};

#[tokio::test]
async fn memory_counts_the_heap_buffers_and_children() {
    // Each stops at about a gigabyte, so that a limit that fails does not take the machine down.
    let hold = "globalThis.all = Array.from({ length: 100 }, () => Buffer.alloc(1e7, 1)); return new Promise((done) => setTimeout(done, 20000))";
    let script = format!("(() => {{ {hold} }})()");
    let child = format!(
        "require('child_process').spawn(process.execPath, ['-e', {script:?}], {{ detached: true }})"
    );
    for tool in [
        "Array.from({ length: 1250 }, () => new Array(1e5).fill(0.5)).length".to_owned(),
        script.clone(),
        format!("new Promise(() => {child})"),
        // `/proc` shows no memory for a process whose first thread has ended.
        r#"sh(`python3 -c 'import ctypes, threading, time
threading.Thread(target=lambda: time.sleep(0.1) or (b"x" * 300_000_000, time.sleep(20))).start()
ctypes.CDLL(None).pthread_exit(0)'`)"#
            .to_owned(),
    ] {
        let sandbox = Sandbox::new();
        write_tool(&sandbox, &format!("input.calm ? 'calm' : {tool}"));
        let limit = ["plugin", "limit", PLUGIN, "--max-memory", "200"];
        sandbox.clinch(&limit).success();
        let session = sandbox
            .session(&[PLUGIN, &fixture("plugins/counter.ts")])
            .await;
        session.call_tool("count", json!({})).await.unwrap();
        let error = session.call_tool("t", json!({})).await.unwrap_err();
        assert_contains(error.message(), "200 MiB");
        assert_contains(format!("{error} {:?}", error.help()), "--max-memory");
        assert_eq!(session.call_tool("count", json!({})).await.unwrap(), 2);
        assert_eq!(
            session
                .call_tool("t", json!({ "calm": true }))
                .await
                .unwrap(),
            "calm"
        );
    }
}

#[test]
fn limits_are_kept_for_each_plugin_and_flags_win() {
    let sandbox = Sandbox::new();
    let limit = |flags: &[&str]| {
        let run = sandbox.clinch(&[&["plugin", "limit", PLUGIN, "--json"], flags].concat());
        run.success().json()["limits"].clone()
    };
    write_tool(&sandbox, "new Promise(() => {})");
    let defaults = limit(&[]);
    assert_eq!(
        defaults,
        json!({
            "maxMemory": 1024, "maxProcesses": 256, "maxDisk": 4096, "maxIdleCpu": 300.0,
            "loadTimeout": 30.0, "hookTimeout": 10.0, "toolTimeout": 60.0, "guard": "closed",
        })
    );
    limit(&["--tool-timeout", "0.1"]);
    assert_eq!(limit(&["--max-memory", "300"])["toolTimeout"], 0.1);
    assert_contains(call(&sandbox, &[]).error(), "timed out after 0.1 s");
    write_tool(&sandbox, "new Promise((done) => setTimeout(done, 300))");
    call(&sandbox, &["--timeout", "60"]).success();
    write_tool(
        &sandbox,
        "Array.from({ length: 1250 }, () => new Array(1e5).fill(0.5)).length",
    );
    let flags = ["--timeout", "60", "--max-memory", "200"];
    assert_contains(call(&sandbox, &flags).error(), "200 MiB");
    assert_eq!(limit(&["--reset"]), defaults);
}

#[tokio::test]
async fn a_flood_of_output_is_cut_short_and_the_call_goes_on() {
    let sandbox = Sandbox::new();
    let flood = "execSync('yes ' + 'x'.repeat(999) + ' | head -c 100000000', { stdio: 'inherit' })";
    write_tool(&sandbox, &format!("{flood}, 'done'"));
    let session = sandbox.session(&[PLUGIN]).await;
    assert_eq!(session.call_tool("t", json!({})).await.unwrap(), "done");
    session.close().await;
    let (warnings, output): (Vec<_>, _) = sandbox
        .events()
        .into_iter()
        .partition(|event| matches!(event, Event::Warning(_)));
    assert!((1..100_000).contains(&output.len()), "{}", output.len());
    assert_contains(format!("{warnings:?}"), "16 MiB");
}

#[test]
fn a_flood_of_refusals_is_cut_short() {
    let sandbox = Sandbox::new();
    write_tool(
        &sandbox,
        "Promise.allSettled(Array.from({ length: 50 }, (_, i) => fetch('http://127.0.0.1:' + (30000 + i))))",
    );
    let run = call(&sandbox, &[]).success();
    assert_eq!(run.stderr.matches("may not reach").count(), 20);
    assert_contains(run.stderr, "has been refused more");
}

#[tokio::test]
async fn restarts_back_off_but_errors_never_turn_a_plugin_off() {
    let sandbox = Sandbox::new();
    let session = sandbox.session(&[&fixture("plugins/faults.ts")]).await;
    for _ in 0..50 {
        let error = session
            .call_tool("throw_error", json!({}))
            .await
            .unwrap_err();
        assert_eq!(error.message(), "it broke");
    }
    // The waits double, so one of them outlasts a restart however slow the machine is.
    for deaths in 0.. {
        let error = session.call_tool("exit", json!({})).await.unwrap_err();
        if !error.message().contains("exited with status 3") {
            assert!(deaths >= 4);
            return assert_contains(error.message(), "keeps dying");
        }
        assert!(deaths < 10);
    }
}

#[test]
fn a_guard_fails_closed_until_its_setting_is_changed() {
    let guard = |body: &str| {
        format!(
            "export default {{ name: 'guard', manifest: {{ capabilities: ['hooks'] }}, hooks: {{ beforeTool() {{ {body} }} }} }};"
        )
    };
    for (source, cause) in [
        (guard("throw new Error('it broke')"), "it broke"),
        (guard("for (;;);"), "timed out after 0.2 s"),
        (guard("process.exit(0)"), "exited with status 0"),
        (guard("") + "throw new Error('no config')", "no config"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("home/.cline/plugins/guard.ts", source);
        sandbox.write("home/.cline/plugins/tool.ts", plugin("tool", "t", "1"));
        if cause.starts_with("timed out") {
            let limit = ["plugin", "limit", "guard", "--hook-timeout", "0.2"];
            sandbox.clinch(&limit).success();
        }
        let error = sandbox.clinch(&["call", "t"]).error();
        assert_contains(&error, cause);
        assert_contains(
            error,
            "`clinch plugin limit [home]/.cline/plugins/guard.ts --guard open`",
        );

        sandbox
            .clinch(&["plugin", "limit", "guard", "--guard", "open"])
            .success();
        assert_contains(sandbox.clinch(&["call", "t"]).success().stderr, cause);
    }
}

#[test]
fn a_guard_that_is_damaged_or_emptied_still_refuses() {
    let guard = "export default { name: 'g', manifest: { capabilities: ['hooks'] }, hooks: { beforeTool() {} } };";
    let from_dependency = "import hooks from 'absent'; export default { name: 'g', manifest: { capabilities: ['hooks'] }, hooks };";
    let unbuilt = r#"{ "cline": { "plugins": [{ "paths": ["./dist/index.js"] }] } }"#;
    for (manifest, source, is_refused) in [
        ("{", guard, true),
        (unbuilt, guard, true),
        ("{}", from_dependency, true),
        ("{", &plugin("p", "u", "1"), false),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("home/.cline/plugins/g/package.json", manifest);
        sandbox.write("home/.cline/plugins/g/index.ts", source);
        sandbox.write("home/.cline/plugins/tool.ts", plugin("tool", "t", "1"));
        sandbox.clinch(&["call", "t"]).exits(is_refused.into());
    }

    let sandbox = Sandbox::new();
    sandbox.write("home/.cline/plugins/tool.ts", plugin("tool", "t", "1"));
    sandbox.write(
        ".cline/plugins/g.ts",
        "export { default } from '../../guard.ts';",
    );
    sandbox.write("guard.ts", guard);
    sandbox.trust();
    sandbox.clinch(&["call", "t"]).success();
    sandbox.write("guard.ts", "");
    assert_contains(
        sandbox.clinch(&["call", "t"]).error(),
        "changed since you trusted it",
    );
}
