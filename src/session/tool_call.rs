//! The one path of a tool call: `beforeTool` hooks, policy, the input check, execution under a
//! deadline, and `afterTool` hooks.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::hooks::{Verdict, is_truthy};
use super::{Hook, Plugin, Session, Tool, input, now_ms};
use crate::error::Phase;
use crate::protocol::Request;
use crate::supervisor::CallOptions;
use crate::{Error, ErrorKind, Event};

/// How far `onEvent` hooks may fall behind a tool's updates before they miss some.
const UPDATE_BACKLOG: usize = 1024;

const SLOW_HOOK: Duration = Duration::from_millis(500);

type Outcome = Result<Value, Error>;

impl Session {
    /// The tools that can be called. Of two with one name, the later is; disabled ones are not.
    pub fn tools(&self) -> Vec<&Tool> {
        let mut names = HashSet::new();
        let tools = self.registered_tools().rev().map(|(_, tool)| tool);
        let is_available = |tool: &&Tool| self.disabled_by(tool).is_none();
        let mut tools: Vec<_> = tools
            .filter(|tool| names.insert(tool.name()))
            .filter(is_available)
            .collect();
        tools.reverse();
        tools
    }

    /// Calls a tool through every plugin's hooks, and returns its output.
    pub async fn call_tool(&self, name: &str, input: Value) -> Result<Value, Error> {
        let (plugin, tool) = self.find_tool(name)?;
        let call = ToolCall::new(self, Some(plugin), tool, input);
        call.run(async |input| call.execute(plugin, input).await)
            .await
            .outcome
    }

    /// Takes a call of a tool that is no plugin's along the same path. `outcome` stands in for
    /// running it.
    pub(crate) async fn pass_call(
        &self,
        tool: &Tool,
        input: Value,
        outcome: Outcome,
    ) -> Result<Passage, Error> {
        self.broken_guard.clone().map_or(Ok(()), Err)?;
        let call = ToolCall::new(self, None, tool, input);
        Ok(call.run(async |_| outcome).await)
    }

    /// A call from outside any agent looks like the first of a run with no messages.
    pub(crate) fn snapshot(&self, pending_calls: &[&str]) -> Value {
        json!({
            "agentId": AGENT_ID,
            "conversationId": self.id,
            "runId": self.id,
            "status": "running",
            "iteration": 1,
            "messages": [],
            "pendingToolCalls": pending_calls,
            "usage": { "inputTokens": 0, "outputTokens": 0, "cacheReadTokens": 0, "cacheWriteTokens": 0 },
        })
    }

    fn registered_tools(&self) -> impl DoubleEndedIterator<Item = (&Plugin, &Tool)> {
        self.plugins
            .iter()
            .flat_map(|plugin| plugin.tools.iter().map(move |tool| (plugin, tool)))
    }

    fn find_tool(&self, name: &str) -> Result<(&Plugin, &Tool), Error> {
        let Some(found) = self
            .registered_tools()
            .rfind(|(_, tool)| tool.name() == name)
        else {
            let known = self.tools().into_iter().map(Tool::name);
            return Err(Error::not_found(
                format!("there is no tool {name:?}"),
                name,
                known,
            ));
        };
        if let Some(disabled) = self.disabled_by(found.1) {
            let cause = format!(
                "the tool {name:?} is disabled; remove {disabled:?} from `disabledTools` in Cline's global settings"
            );
            return Err(Error::new(ErrorKind::Refused, cause));
        }
        self.broken_guard.clone().map_or(Ok(found), Err)
    }

    /// The item of `disabledTools` that names the tool, or one whose policy binds it.
    fn disabled_by(&self, tool: &Tool) -> Option<&String> {
        let dependencies = tool.definition()["policyDependencies"].as_array();
        let is_bound =
            |name: &str| dependencies.is_some_and(|names| names.iter().any(|other| other == name));
        self.settings
            .disabled_tools
            .iter()
            .find(|name| *name == tool.name() || is_bound(name))
    }
}

/// What became of a call.
pub(crate) struct Passage {
    pub outcome: Outcome,
    pub has_run: bool,
    /// What a hook has put in place of the input.
    pub input: Option<Value>,
    /// What hooks have added for the model, with `appendContext`.
    pub context: Vec<Value>,
}

struct ToolCall<'a> {
    session: &'a Session,
    plugin: Option<&'a Plugin>,
    tool: &'a Tool,
    id: String,
    original_input: Value,
}

impl<'a> ToolCall<'a> {
    fn new(
        session: &'a Session,
        plugin: Option<&'a Plugin>,
        tool: &'a Tool,
        mut input: Value,
    ) -> Self {
        input::repair(&mut input, tool.input_schema());
        let count = session.tool_calls.fetch_add(1, Ordering::Relaxed) + 1;
        Self {
            session,
            plugin,
            tool,
            id: format!("call_{count}"),
            original_input: input,
        }
    }

    async fn run(&self, execute: impl AsyncFnOnce(Value) -> Outcome) -> Passage {
        let (mut has_run, mut changed, mut context) = (false, None, Vec::new());
        let outcome = async {
            let name = self.tool.name();
            let mut before = self
                .ask(Hook::BeforeTool, || json!({ "input": self.original_input }))
                .await?;
            context.extend(before.result.remove("appendContext"));
            let permission = match before.ended_by {
                Some(_) if before.result.get("stop").is_some_and(is_truthy) => {
                    return Err(refusal(&before, Hook::BeforeTool, "A hook stopped the run"));
                }
                Some(_) => {
                    let reason = format!("Tool {name} was blocked by a runtime hook");
                    Err(refusal(&before, Hook::BeforeTool, &reason))
                }
                None => self.check_policy(before.result.get("policy").unwrap_or(&Value::Null)),
            };
            changed = before.result.remove("input");
            let input = changed.as_ref().unwrap_or(&self.original_input);

            has_run = permission.is_ok();
            let started_at = now_ms();
            self.announce("tool-started", || json!({})).await;
            let outcome = match permission {
                Ok(()) => execute(input.clone()).await,
                Err(error) => Err(error),
            };
            self.conclude(input, outcome, started_at, &mut context)
                .await
        }
        .await;
        Passage {
            outcome,
            has_run,
            input: changed,
            context,
        }
    }

    async fn conclude(
        &self,
        input: &Value,
        mut outcome: Outcome,
        started_at: u64,
        context: &mut Vec<Value>,
    ) -> Outcome {
        let ended_at = now_ms();
        let payload = || {
            json!({
                "input": input,
                "result": as_result(&outcome),
                "startedAt": started_at,
                "endedAt": ended_at,
                "durationMs": ended_at.saturating_sub(started_at),
            })
        };
        let mut after = self.ask(Hook::AfterTool, payload).await?;
        context.extend(after.result.remove("appendContext"));
        if after.ended_by.is_some() {
            return Err(refusal(&after, Hook::AfterTool, "A hook stopped the run"));
        }
        if let Some(result) = after.result.remove("result") {
            outcome = self.adopt(result, outcome);
        }
        self.announce(
            "tool-finished",
            || json!({ "message": self.message(&outcome) }),
        )
        .await;
        outcome
    }

    fn check_policy(&self, policy: &Value) -> Result<(), Error> {
        let name = self.tool.name();
        if policy["enabled"] == false {
            Err(Error::new(
                ErrorKind::Refused,
                format!("a hook's policy disables the tool {name:?}"),
            ))
        } else if policy["autoApprove"] == false && !self.session.options.approve_all {
            Err(Error::new(
                ErrorKind::NeedsApproval,
                format!("a hook's policy asks for approval of the tool {name:?}"),
            ))
        } else {
            Ok(())
        }
    }

    fn check_input(&self, input: &mut Value) -> Result<(), Error> {
        let warn = |fault| {
            let cause = format!("its input is not checked, because its schema is invalid: {fault}");
            self.session
                .supervisor
                .warn(self.error(ErrorKind::Configuration, cause));
        };
        let Some(validator) = self.tool.validator(warn) else {
            return Ok(());
        };
        input::fill_required_defaults(input, self.tool.input_schema());
        match input::issues(validator, input) {
            Some(issues) => {
                Err(self.error(ErrorKind::InvalidInput, format!("invalid input: {issues}")))
            }
            None => Ok(()),
        }
    }

    async fn execute(&self, plugin: &Plugin, mut input: Value) -> Outcome {
        let session = self.session;
        let validate = session.options.validate_input;
        if validate {
            self.check_input(&mut input)?;
        }
        let context = json!({
            "sessionId": session.id,
            "agentId": AGENT_ID,
            "conversationId": session.id,
            "runId": session.id,
            "iteration": 1,
            "toolCallId": self.id,
            "snapshot": self.snapshot(),
            "metadata": { "sessionId": session.id },
            "cwd": session.supervisor.environment["cwd"],
        });

        let (backlog, mut updates) = mpsc::channel(UPDATE_BACKLOG);
        let (listener, tool) = (
            session.supervisor.listener.clone(),
            self.tool.name().to_owned(),
        );
        let call_id = self.id.clone();
        let on_update = move |update: Value| {
            let _ = backlog.try_send(update.clone());
            listener(Event::ToolUpdate {
                tool: tool.clone(),
                call_id: call_id.clone(),
                update,
            });
        };
        let options = CallOptions {
            timeout: self.tool.timeout(),
            on_update: Some(Arc::new(on_update)),
        };
        let request = Request::Tool {
            name: self.tool.name(),
            input: &input,
            context: &context,
            validate,
        };
        let running = plugin.worker.call_with(self.phase(), request, options);
        // Ends with the call, which owns the sender.
        let announcing = async {
            while let Some(update) = updates.recv().await {
                let start = Instant::now();
                self.announce("tool-updated", || json!({ "update": update }))
                    .await;
                // A slow hook misses what has piled up, or it would hold the call for each of them.
                while start.elapsed() > SLOW_HOOK && updates.try_recv().is_ok() {}
            }
        };
        tokio::join!(running, announcing).0
    }

    /// Runs one of the two tool hooks. The payload is built only if some plugin has it.
    async fn ask(&self, hook: Hook, fields: impl FnOnce() -> Value) -> Result<Verdict<'_>, Error> {
        if !self.session.has_hook(hook) {
            return Ok(Verdict::default());
        }
        let mut payload = self.payload(fields());
        payload["tool"] = self.tool.definition().clone();
        self.session.chain(hook, payload).await
    }

    async fn announce(&self, event: &str, fields: impl FnOnce() -> Value) {
        if self.session.has_hook(Hook::OnEvent) {
            let mut payload = self.payload(fields());
            payload["type"] = event.into();
            payload["iteration"] = 1.into();
            let _ = self.session.chain(Hook::OnEvent, payload).await;
        }
    }

    fn payload(&self, mut fields: Value) -> Value {
        fields["snapshot"] = self.snapshot();
        fields["toolCall"] = json!({
            "type": "tool-call",
            "toolCallId": self.id,
            "toolName": self.tool.name(),
            "input": self.original_input,
        });
        fields
    }

    fn snapshot(&self) -> Value {
        self.session.snapshot(&[&self.id])
    }

    fn message(&self, outcome: &Outcome) -> Value {
        let mut part = as_result(outcome);
        part["type"] = "tool-result".into();
        part["toolCallId"] = self.id.as_str().into();
        part["toolName"] = self.tool.name().into();
        json!({ "id": format!("msg_{}", self.id), "role": "tool", "content": [part], "createdAt": now_ms() })
    }

    /// The outcome that an `afterTool` hook has put in place of the tool's.
    fn adopt(&self, mut result: Value, original: Outcome) -> Outcome {
        let output = result["output"].take();
        if !is_truthy(&result["isError"]) {
            return Ok(output);
        }
        let text = output["error"].as_str().or(output.as_str());
        let text = text.map_or_else(|| output.to_string(), str::to_owned);
        // An error that is handed back in the same words keeps its kind and location.
        let original = original.err().filter(|error| error.message() == text);
        Err(original.unwrap_or_else(|| self.error(ErrorKind::Threw, text)))
    }

    fn phase(&self) -> Phase {
        Phase::Tool(self.tool.name().to_owned())
    }

    fn error(&self, kind: ErrorKind, cause: String) -> Error {
        let error = Error::new(kind, cause);
        match self.plugin {
            Some(plugin) => error.with_origin(plugin.worker.origin(self.phase())),
            None => error,
        }
    }
}

const AGENT_ID: &str = "clinch";

fn as_result(outcome: &Outcome) -> Value {
    match outcome {
        Ok(output) => json!({ "output": output }),
        Err(error) => json!({ "output": { "error": error.message() }, "isError": true }),
    }
}

fn refusal(verdict: &Verdict, hook: Hook, default_reason: &str) -> Error {
    let reason = verdict.result.get("reason").and_then(Value::as_str);
    let error = Error::new(ErrorKind::Refused, reason.unwrap_or(default_reason));
    match verdict.ended_by {
        Some(plugin) => error.with_origin(plugin.worker.origin(Phase::Hook(hook.name()))),
        None => error,
    }
}
