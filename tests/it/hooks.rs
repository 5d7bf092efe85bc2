//! The seven hooks, and how they chain across plugins.

use clinch::{ErrorKind, Hook, Session};
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, fixture};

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
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::Refused, "not now".into())
    );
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

#[tokio::test]
async fn input_that_a_hook_changed_is_checked_too() {
    let session = both(&Sandbox::new()).await;
    let outcome = session
        .call_tool(
            "subject",
            json!({ "verdict": { "input": 5 }, "afterThrows": true }),
        )
        .await;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn the_run_and_model_hooks_combine_as_in_cline() {
    let session = both(&Sandbox::new()).await;
    let run = async |hook, payload| session.run_hook(hook, payload).await.unwrap();

    let context = json!({ "appendContext": "from first\n\nfrom second" });
    assert_eq!(run(Hook::BeforeRun, json!({})).await, context);

    let request = json!({ "messages": [], "tools": [{ "name": "t" }], "options": { "seed": 1 } });
    let changed = run(Hook::BeforeModel, json!({ "request": request })).await;
    assert_eq!(changed["messages"][0]["content"][0]["text"], "first");
    assert_eq!(changed["tools"], json!([]));
    let metadata = json!({ "first": true, "messages": 1, "live": true });
    assert_eq!(
        changed["options"],
        json!({ "temperature": 1, "metadata": metadata })
    );

    let before_tool = json!({ "input": {}, "toolCall": { "input": {} } });
    assert_eq!(
        run(Hook::BeforeTool, before_tool).await["appendContext"],
        "second"
    );

    let stopped = run(Hook::AfterModel, json!({ "finishReason": "max-tokens" })).await;
    assert_eq!(stopped, json!({ "stop": true, "reason": "too long" }));
    assert_eq!(
        run(Hook::AfterModel, json!({ "finishReason": "stop" })).await,
        json!({})
    );
    run(
        Hook::AfterRun,
        json!({ "result": { "error": { "name": "Error", "message": "lost" } } }),
    )
    .await;
    assert_eq!(
        seen(&session).await,
        json!(["afterModel", { "isError": true, "message": "lost" }])
    );
}
