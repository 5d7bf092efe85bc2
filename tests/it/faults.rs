//! Plugins that misbehave: one call fails, and nothing else is harmed.

use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use clinch::Session;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Sandbox, WRITE_WORKSPACE, assert_contains, eventually, fixture, plugin};

async fn with_neighbour(sandbox: &Sandbox) -> Session {
    sandbox
        .session(&[
            &fixture("plugins/faults.ts"),
            &fixture("plugins/counter.ts"),
        ])
        .await
}

async fn call(session: &Session, tool: &str) -> Value {
    session.call_tool(tool, json!({})).await.unwrap()
}

#[test]
fn a_fatal_fault_fails_one_call_and_restarts_one_plugin() {
    let body = r#"
        const faults = [
          ['loop', 'timedOut', 'timed out after 0.3 s'],
          ['stuck', 'timedOut', 'timed out after 0.3 s'],
          ['blocked_on_child', 'timedOut', 'timed out after 0.3 s'],
          ['exit', 'crashed', 'its process exited with status 3'],
          ['exit_zero', 'crashed', 'its process exited with status 0'],
          ['signal', 'crashed', 'its process was killed by signal: 9 (SIGKILL)'],
          ['reject', 'crashed', 'its process crashed: Uncaught (in promise) Error: nobody caught this'],
          ['throw_from_timer', 'crashed', 'its process crashed: Uncaught RangeError: it broke'],
        ];
        for (const [index, [tool, kind, cause]] of faults.entries()) {
          const message = `plugin "faults", tool "${tool}": ${cause}`;
          await assert.rejects(session.callTool(tool), { kind, message });
          assert.equal(await session.callTool('calls'), 1, `${tool} did not restart the plugin`);
          assert.equal(await session.callTool('count'), index + 1, `${tool} restarted the neighbour`);
        }"#;
    Sandbox::new().in_harness(&["faults.ts", "counter.ts"], body);
}

#[test]
fn any_other_fault_keeps_the_plugins_state() {
    let body = r#"
        const faults = [
          ['throw_error', 'threw', 'it broke'],
          ['throw_string', 'threw', 'just text'],
          ['throw_object', 'threw', '{"code":7}'],
          ['throw_null', 'threw', 'null'],
          ['throw_unreadable', 'threw', 'it threw a value that cannot be read'],
          ['overflow_stack', 'threw', 'Maximum call stack size exceeded'],
          ['circular', 'other', /the result cannot be sent: Converting circular structure/],
          ['large', 'other', /it is 67 MiB of JSON, and the limit is 64 MiB/],
          ['deep', 'other', /nested deeper than the limit of 127 levels/],
        ];
        for (const [tool, kind, message] of faults) {
          await assert.rejects(session.callTool(tool, { megabytes: 70, levels: 128 }), { kind, message });
        }
        assert.equal(await session.callTool('calls'), faults.length + 1);"#;
    Sandbox::new().in_harness(&["faults.ts"], body);
}

#[tokio::test]
async fn awkward_results_have_a_defined_form() {
    let sandbox = Sandbox::new();
    let session = with_neighbour(&sandbox).await;
    assert_eq!(call(&session, "nothing").await, Value::Null);
    assert_eq!(
        call(&session, "bigint").await,
        json!({ "big": "1180591620717411303424" })
    );
    assert_eq!(
        call(&session, "half_surrogate").await,
        json!(["a\u{fffd}", "\\ud800"])
    );
    assert!(
        session
            .call_tool("deep", json!({ "levels": 127 }))
            .await
            .unwrap()
            .is_array()
    );
    let large = session
        .call_tool("large", json!({ "megabytes": 50 }))
        .await
        .unwrap();
    assert_eq!(large.as_str().unwrap().len(), 50_000_000);
    for _ in 0..2 {
        assert_eq!(
            call(&session, "patch_globals").await,
            json!({ "still": "works" })
        );
    }
}

#[tokio::test]
async fn a_call_out_of_time_hears_of_it_before_it_is_killed() {
    let sandbox = Sandbox::new();
    let source = "import fs from 'node:fs'; fs.writeFileSync('reason', '');
        export default { name: 'p', manifest: { capabilities: ['tools'] }, setup(api) {
          api.registerTool({ name: 't', timeoutMs: 200, execute: (_, { signal }) =>
            new Promise((done) => signal.onabort = () => done(fs.writeFileSync('reason', signal.reason.message))) });
        } };";
    sandbox.let_write(sandbox.write("p.ts", source));
    let error = sandbox
        .session(&["p.ts"])
        .await
        .call_tool("t", json!({}))
        .await
        .unwrap_err();
    assert_contains(error.message(), "timed out after 0.2 s");
    assert_eq!(sandbox.read("reason"), "timed out after 0.2 s");
}

#[tokio::test]
async fn the_timeout_option_replaces_a_tools_own() {
    let sandbox = Sandbox::new();
    let source = "export default { name: 'p', manifest: { capabilities: ['tools'] }, setup: (api) =>
        api.registerTool({ name: 't', timeoutMs: 1, execute: () => new Promise((done) => setTimeout(done, 50, 'done')) }) };";
    sandbox.write("p.ts", source);
    let options = sandbox.options(&["p.ts"]).timeout(Duration::from_secs(60));
    assert_eq!(
        call(&Session::start(options).await.unwrap(), "t").await,
        "done"
    );
}

#[tokio::test]
async fn what_an_earlier_call_left_behind_does_not_fail_the_next() {
    let sandbox = Sandbox::new();
    let session = with_neighbour(&sandbox).await;
    assert_eq!(call(&session, "reject_after_answering").await, "answered");
    assert_eq!(call(&session, "calls").await, 1);
    let warning = r#"plugin "faults", between calls: its process crashed: Uncaught (in promise) Error: left behind"#;
    assert_eq!(sandbox.warnings(), [warning]);
}

#[tokio::test]
async fn a_restart_that_fails_is_tried_again_at_the_next_call() {
    let sandbox = Sandbox::new();
    let source = fs::read(fixture("plugins/faults.ts")).unwrap();
    sandbox.write("p.ts", &source);
    let session = sandbox.session(&["p.ts"]).await;
    sandbox.write("p.ts", "throw new Error('being edited')");
    session.call_tool("exit", json!({})).await.unwrap_err();
    let error = session.call_tool("calls", json!({})).await.unwrap_err();
    assert_eq!(error.to_string(), r#"plugin "faults", load: being edited"#);
    sandbox.write("p.ts", &source);
    assert_eq!(call(&session, "calls").await, 1);
}

#[test]
fn a_crash_is_reported_with_the_last_output() {
    let run = Sandbox::new().clinch(&["call", "exit", "--plugin", &fixture("plugins/faults.ts")]);
    assert_contains(run.exits(1).stderr, "| last words");
}

/// Starts a call that loops for ever, and returns the ids of the worker and of its child.
fn start_looping(sandbox: &Sandbox) -> (Child, Vec<Pid>) {
    let args = [
        "call",
        "loop_with_child",
        r#"{"file":"pids"}"#,
        WRITE_WORKSPACE,
        "--plugin",
        &fixture("plugins/faults.ts"),
    ];
    let mut command = sandbox.command(&args);
    let supervisor = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the tool starts", || sandbox.read("pids").ends_with('\n'));
    let pids = sandbox.read("pids");
    let pids = pids
        .split_whitespace()
        .map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap());
    (supervisor, pids.collect())
}

/// Gone, or dead and waiting for an init process that never reaps.
fn is_dead(pid: &Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid()));
    rustix::process::test_kill_process(*pid).is_err()
        || status.is_ok_and(|status| status.contains(") Z "))
}

#[test]
fn nothing_outlives_a_killed_supervisor() {
    for is_stopped in [false, true] {
        let sandbox = Sandbox::new();
        let (mut supervisor, pids) = start_looping(&sandbox);
        assert!(!pids.iter().any(is_dead));
        if is_stopped {
            kill_process(pids[0], Signal::STOP).unwrap();
        }
        supervisor.kill().unwrap();
        supervisor.wait().unwrap();
        eventually("the worker and its child die", || pids.iter().all(is_dead));
    }
}

#[test]
fn an_interrupt_ends_everything_with_status_130() {
    let sandbox = Sandbox::new();
    let (mut supervisor, pids) = start_looping(&sandbox);
    kill_process(Pid::from_child(&supervisor), Signal::INT).unwrap();
    assert_eq!(supervisor.wait().unwrap().code(), Some(130));
    eventually("the worker and its child die", || pids.iter().all(is_dead));
}

#[test]
fn an_event_that_cannot_be_sent_is_dropped_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.ts",
        plugin(
            "p",
            "t",
            "input.self = input, __clinePluginHost.emitEvent('e', input), 1",
        ),
    );
    let run = sandbox.clinch(&["call", "t", "--plugin", "p.ts"]).success();
    assert_eq!(run.json(), 1);
    assert_contains(
        run.stderr,
        r#"an update or event from "p" was dropped: Converting circular"#,
    );
}

#[test]
fn a_message_that_looks_like_a_stack_frame_is_only_a_message() {
    let sandbox = Sandbox::new();
    let message = "see file:///a:1\nfile:///\nfile:///a:b:c";
    sandbox.write(
        "p.ts",
        plugin("p", "t", &format!("Promise.reject(new Error({message:?}))")),
    );
    assert_eq!(
        sandbox.clinch(&["call", "t", "--plugin", "p.ts"]).error(),
        message
    );
}
