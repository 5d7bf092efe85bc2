//! The seven hooks, and how they chain across plugins.

use clinch::Session;
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, fixture};

const BOTH: [&str; 2] = ["hooks/first.ts", "hooks/second.ts"];

async fn both(sandbox: &Sandbox) -> Session {
    sandbox.session(&[&fixture("plugins/hooks")]).await
}

async fn seen(session: &Session) -> Value {
    let outcome = session
        .call_tool("seen", json!({ "verdict": {}, "afterVerdict": {} }))
        .await;
    outcome.unwrap()
}

#[tokio::test]
async fn input_and_result_pass_through_each_plugin() {
    let session = both(&Sandbox::new()).await;
    let input = json!({ "seenBy": ["first", "second"], "original": null });
    let output = session.call_tool("subject", json!({})).await.unwrap();
    assert_eq!(
        output,
        json!({ "input": input, "after": ["first", "second"] })
    );

    let shown =
        json!({ "dates": true, "result": { "output": { "input": input, "after": ["first"] } } });
    assert_eq!(
        seen(&session).await,
        json!(["tool-started", "halfway", shown, "tool-finished"])
    );
}

#[tokio::test]
async fn a_skip_ends_the_chain_and_after_tool_still_runs() {
    let session = both(&Sandbox::new()).await;
    let input = json!({ "verdict": { "skip": true, "reason": "not now" }, "afterVerdict": {} });
    let error = session.call_tool("subject", input).await.unwrap_err();
    assert_eq!(error.message(), "not now");
    assert_eq!(
        error.to_string(),
        r#"plugin "first", hook beforeTool: not now"#
    );

    let shown =
        json!({ "dates": true, "result": { "output": { "error": "not now" }, "isError": true } });
    assert_eq!(
        seen(&session).await,
        json!(["tool-started", shown, "tool-finished"])
    );
}

#[test]
fn each_verdict_reaches_the_command_line() {
    let (sandbox, hooks) = (Sandbox::new(), fixture("plugins/hooks"));
    let call = |input: Value, flags: &[&str]| {
        sandbox.clinch(
            &[
                &["call", "subject", &input.to_string(), "--plugin", &hooks],
                flags,
            ]
            .concat(),
        )
    };
    for (input, error) in [
        (
            json!({ "verdict": { "skip": true } }),
            "Tool subject was blocked by a runtime hook",
        ),
        (
            json!({ "verdict": { "stop": true, "reason": "halt" } }),
            "halt",
        ),
        (
            json!({ "verdict": { "policy": { "enabled": false } } }),
            r#"a hook's policy disables the tool "subject""#,
        ),
        (
            json!({ "afterVerdict": { "stop": true } }),
            "A hook stopped the run",
        ),
        (
            json!({ "afterVerdict": { "result": { "output": "redacted", "isError": true } } }),
            "redacted",
        ),
        (json!({ "toolThrows": true }), "the tool threw"),
    ] {
        assert_eq!(call(input, &[]).error(), error);
    }

    let rescued = json!({ "toolThrows": true, "afterVerdict": { "result": { "output": "fine" } } });
    assert_eq!(call(rescued, &[]).success().json(), "fine");

    let asks = json!({ "verdict": { "policy": { "autoApprove": false } } });
    assert_contains(
        call(asks.clone(), &[]).exits(1).stderr,
        "give it with --yes",
    );
    call(asks, &["--yes"]).success();

    let warned = call(json!({ "afterThrows": true }), &[]).success();
    assert_contains(
        warned.stderr,
        r#"warning: plugin "first", hook afterTool: afterTool threw"#,
    );
}

#[test]
fn a_skip_is_a_refusal_and_changed_input_is_checked() {
    let body = "
        const call = (input) => session.callTool('subject', input);
        await assert.rejects(call({ verdict: { skip: true }, afterVerdict: {} }), { kind: 'refused' });
        await assert.rejects(call({ verdict: { input: 5 } }), { kind: 'invalidInput' });";
    Sandbox::new().in_harness(&BOTH, body);
}

#[test]
fn the_run_and_model_hooks_combine_as_in_cline() {
    let body = r"
        const run = (hook, payload) => session.runHook(hook, payload);
        assert.deepEqual(await run('beforeRun'), { appendContext: 'from first\n\nfrom second' });

        const request = { messages: [], tools: [{ name: 't' }], options: { seed: 1 } };
        const changed = await run('beforeModel', { request });
        assert.equal(changed.messages[0].content[0].text, 'first');
        assert.deepEqual(changed.tools, []);
        const metadata = { first: true, messages: 1, live: true };
        assert.deepEqual(changed.options, { temperature: 1, metadata });

        const guarded = await run('beforeTool', { input: {}, toolCall: { input: {} } });
        assert.equal(guarded.appendContext, 'second');

        const stopped = await run('afterModel', { finishReason: 'max-tokens' });
        assert.deepEqual(stopped, { stop: true, reason: 'too long' });
        assert.deepEqual(await run('afterModel', { finishReason: 'stop' }), {});
        await run('afterRun', { result: { error: { name: 'Error', message: 'lost' } } });
        const seen = await session.callTool('seen', { verdict: {}, afterVerdict: {} });
        assert.deepEqual(seen, ['afterModel', { isError: true, message: 'lost' }]);";
    Sandbox::new().in_harness(&BOTH, body);
}
