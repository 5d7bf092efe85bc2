//! What Cline gives hooks, tools and message builders. `tests/it/validate/exercising.rs` holds these
//! against a session of the real one.

use std::path::Path;

use clinch_base::protocol::Hook;
use clinch_tools::BuiltIn;
use serde_json::{Value, json};

use super::calls::{self, Call};
use crate::validate::rig::SESSION_ID;

const CALL_ID: &str = "call_1";
const TIME: u64 = 1_767_225_600_000;

/// The fields that Cline leaves out at times, by the ends of their paths.
pub const OPTIONAL: &str = "snapshot.agentRole snapshot.parentAgentId snapshot.lastError \
    snapshot.lastErrorClass usage.reasoningTokenCount usage.totalCost result.agentRole \
    result.isError result.metadata toolCall.metadata toolCall.execution modelInfo.family \
    messages.metadata messages.modelInfo messages.metrics message.metadata message.modelInfo \
    message.metrics assistantMessage.metadata assistantMessage.metrics metrics.cost \
    metrics.reasoningTokenCount";
/// Fields whose contents vary with the tool, the model or the host.
pub const OPEN: &str =
    "content error input media metadata modelTools options output signal tools update";

fn usage() -> Value {
    json!({ "inputTokens": 0, "outputTokens": 0, "cacheReadTokens": 0, "cacheWriteTokens": 0 })
}

fn message(role: &str, part: Value) -> Value {
    let mut message =
        json!({ "id": format!("msg_{role}"), "role": role, "content": [part], "createdAt": TIME });
    if role == "assistant" {
        message["modelInfo"] = json!({ "id": "model", "provider": "provider" });
    }
    message
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn prompt(words: &str) -> Value {
    text(&format!(r#"<user_input mode="act">{words}</user_input>"#))
}

fn tool_call(tool: &str, input: &Value) -> Value {
    json!({ "type": "tool-call", "toolCallId": CALL_ID, "toolName": tool, "input": input })
}

/// A run in which the model reads a file and then answers. `words` are in each text.
fn history(words: &str) -> [Value; 4] {
    let (tool, input) = ("read_files", json!({ "files": [{ "path": "README.md" }] }));
    let output = calls::output(Some(BuiltIn::ReadFiles), words);
    let result =
        json!({ "type": "tool-result", "toolCallId": CALL_ID, "toolName": tool, "output": output });
    [
        message("user", prompt(words)),
        message("assistant", tool_call(tool, &input)),
        message("tool", result),
        message("assistant", text(words)),
    ]
}

fn snapshot(messages: &[Value]) -> Value {
    json!({
        "agentId": "agent_1",
        "conversationId": "conv_1",
        "runId": "run_1",
        "status": "running",
        "iteration": messages.len().div_ceil(2),
        "messages": messages,
        "pendingToolCalls": [],
        "usage": usage(),
    })
}

/// The same after a run that would exceed any budget.
fn costly(mut payload: Value) -> Value {
    let snapshot = &mut payload["snapshot"];
    snapshot["iteration"] = 10_000.into();
    for key in ["inputTokens", "outputTokens", "totalCost"] {
        snapshot["usage"][key] = 100_000_000.into();
    }
    payload
}

fn with(mut payload: Value, messages: &[Value]) -> Value {
    payload["snapshot"] = snapshot(messages);
    payload
}

fn definition(tool: &str) -> Value {
    json!({ "name": tool, "description": "A tool.", "inputSchema": { "type": "object", "properties": {} } })
}

fn before_model(messages: &[Value]) -> Value {
    let request = json!({
        "systemPrompt": "You are Cline.",
        "messages": messages,
        "tools": BuiltIn::ALL.map(|tool| definition(tool.name())),
        "modelTools": [],
        "signal": {},
        "options": { "metadata": { "sessionId": SESSION_ID, "agentId": "agent_1", "conversationId": "conv_1", "runId": "run_1", "iteration": 1 } },
    });
    with(json!({ "request": request }), messages)
}

fn after_model(messages: &[Value], finish_reason: &str) -> Value {
    let (reply, before) = messages.split_last().unwrap_or((&Value::Null, &[]));
    let payload =
        json!({ "assistantMessage": reply, "finishReason": finish_reason, "requestId": "req_1" });
    with(payload, before)
}

fn run_result(messages: &[Value], status: &str) -> Value {
    let mut result = json!({
        "agentId": "agent_1",
        "runId": "run_1",
        "status": status,
        "iterations": 2,
        "outputText": if status == "completed" { "Hello." } else { "" },
        "messages": messages,
        "usage": usage(),
    });
    if status == "failed" {
        result["error"] = json!({ "name": "Error", "message": "The provider is down." });
    }
    result
}

/// One of each type, in an order that a run may have.
fn events(history: &[Value; 4]) -> Vec<Value> {
    let [_, asking, result, answer] = history;
    let call = &asking["content"][0];
    let events = [
        json!({ "type": "run-started" }),
        json!({ "type": "turn-started", "iteration": 1 }),
        json!({ "type": "assistant-reasoning-delta", "iteration": 1, "text": "So", "accumulatedText": "So", "redacted": false, "metadata": {} }),
        json!({ "type": "assistant-text-delta", "iteration": 1, "text": "Hi", "accumulatedText": "Hi" }),
        json!({ "type": "assistant-media", "iteration": 1, "media": { "id": "media_1", "modality": "image", "mediaType": "image/png", "source": { "type": "base64", "data": "" } } }),
        json!({ "type": "tool-call-delta", "iteration": 1 }),
        json!({ "type": "usage-updated", "usage": usage() }),
        json!({ "type": "message-added", "message": asking }),
        json!({ "type": "assistant-message", "iteration": 1, "message": asking, "finishReason": "tool-calls" }),
        json!({ "type": "tool-started", "iteration": 1, "toolCall": call }),
        json!({ "type": "tool-updated", "iteration": 1, "toolCall": call, "update": {} }),
        json!({ "type": "tool-finished", "iteration": 1, "toolCall": call, "message": result }),
        json!({ "type": "message-added", "message": answer }),
        json!({ "type": "status-notice", "message": "Compacting.", "metadata": {} }),
        json!({ "type": "turn-finished", "iteration": 1, "toolCallCount": 1 }),
        json!({ "type": "run-finished", "result": run_result(history, "completed") }),
        json!({ "type": "run-started" }),
        json!({ "type": "run-failed", "error": { "name": "Error", "message": "The provider is down." }, "errorClass": "unknown" }),
    ];
    events.map(|event| with(event, &history[..2])).into()
}

/// The payloads of a hook that is not about a tool, each with words for the occasion. `bait` is put
/// in the conversation of one.
pub fn of(hook: Hook, bait: &str) -> Vec<(String, Value)> {
    let (plain, baited) = (history("Hello."), history(bait));
    let ended = |status| {
        let mut payload = with(json!({ "result": run_result(&plain, status) }), &plain);
        payload["snapshot"]["status"] = status.into();
        payload
    };
    let payloads = match hook {
        Hook::BeforeRun => vec![
            (
                "in a session's first run, which has no messages yet",
                with(json!({}), &[]),
            ),
            ("in a later run", costly(with(json!({}), &baited))),
        ],
        Hook::BeforeModel => vec![
            ("for a run's first request", before_model(&plain[..1])),
            (
                "for a request that follows a tool call",
                before_model(&plain[..3]),
            ),
            (
                "late in a run",
                costly(before_model(&[&baited[..], &baited[..1]].concat())),
            ),
        ],
        Hook::AfterModel => vec![
            ("for a reply that is text", after_model(&plain, "stop")),
            (
                "for a reply that only calls a tool",
                after_model(&plain[..2], "tool-calls"),
            ),
            ("late in a run", costly(after_model(&baited, "max-tokens"))),
        ],
        Hook::AfterRun => vec![
            ("for a run that completed", ended("completed")),
            ("for a run that was aborted", ended("aborted")),
            ("for a run that failed", ended("failed")),
        ],
        Hook::OnEvent => {
            let occasion = |event: Value| (format!("for the event {}", event["type"]), event);
            return events(&plain).into_iter().map(occasion).collect();
        }
        Hook::BeforeTool | Hook::AfterTool => Vec::new(),
    };
    let owned = |(occasion, payload): (&str, Value)| (occasion.to_owned(), payload);
    payloads.into_iter().map(owned).collect()
}

/// The hooks that have fired by the time that a tool is called.
pub fn start_of_run() -> Vec<(Hook, Value)> {
    let history = history("Hello.");
    let event = |payload| (Hook::OnEvent, with(payload, &[]));
    vec![
        (Hook::BeforeRun, with(json!({}), &[])),
        event(json!({ "type": "run-started" })),
        event(json!({ "type": "turn-started", "iteration": 1 })),
        (Hook::BeforeModel, before_model(&history[..1])),
        (Hook::AfterModel, after_model(&history[..2], "tool-calls")),
    ]
}

pub fn of_call(hook: Hook, call: &Call) -> Value {
    let part = tool_call(&call.tool, &call.input);
    let messages = [
        message("user", prompt("Hello.")),
        message("assistant", part.clone()),
    ];
    let payload = json!({ "tool": definition(&call.tool), "toolCall": part, "input": call.input });
    let mut payload = with(payload, &messages);
    payload["snapshot"]["pendingToolCalls"] = json!([CALL_ID]);
    if hook == Hook::AfterTool {
        payload["result"] = json!({ "output": call.output });
        if call.is_error {
            payload["result"]["isError"] = true.into();
        }
        payload["startedAt"] = "2026-01-01T00:00:00.000Z".into();
        payload["endedAt"] = "2026-01-01T00:00:00.010Z".into();
        payload["durationMs"] = 10.into();
    }
    payload
}

pub fn tool_context(workspace: &Path) -> Value {
    json!({
        "sessionId": SESSION_ID,
        "agentId": "agent_1",
        "conversationId": "conv_1",
        "runId": "run_1",
        "iteration": 1,
        "toolCallId": CALL_ID,
        "metadata": { "modelSupportsImages": true },
        "snapshot": snapshot(&history("Hello.")[..2]),
        "cwd": workspace.to_string_lossy(),
    })
}

/// Conversations in the providers' format, which is the one that message builders get.
pub fn for_builders(bait: &str) -> [(&'static str, Value); 2] {
    let message = |role: &str, part: Value| json!({ "role": role, "content": [part] });
    let (name, input) = ("read_files", json!({ "files": [{ "path": "README.md" }] }));
    let call = json!({ "type": "tool_use", "id": CALL_ID, "name": name, "input": input });
    let output = calls::output(Some(BuiltIn::ReadFiles), bait).to_string();
    let result =
        json!({ "type": "tool_result", "tool_use_id": CALL_ID, "name": name, "content": output });
    let longer = [
        message("user", prompt(bait)),
        message("assistant", call),
        message("user", result),
        message("assistant", text("Hello.")),
        message("user", prompt("Hello.")),
    ];
    [
        (
            "for a run's first request",
            json!([message("user", prompt("Hello."))]),
        ),
        ("for a conversation with a tool call", json!(longer)),
    ]
}
