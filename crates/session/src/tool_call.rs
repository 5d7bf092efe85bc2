//! The one path of a tool call: `beforeTool` hooks, policy and approval, the input check, execution
//! under a deadline, and `afterTool` hooks.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clinch_base::error::Phase;
use clinch_base::json::{Text, Tree, View};
use clinch_base::protocol::Hook;
use clinch_base::{Error, ErrorKind};
use clinch_host::OnUpdate;
use clinch_tools::Prepared;
use serde_json::{Value, json};
use tracing::{Instrument, Span, info_span};

use super::approval::PendingCall;
use super::hooks::ChainResult;
use super::input::repaired;
use super::tool::ToolSource;
use super::user::User;
use super::{Session, Tool};

const AGENT_ID: &str = "clinch";

pub(super) type Outcome = Result<Text, Error>;

/// Who makes a call.
#[derive(Clone, Default)]
pub struct Caller {
    /// Set for a call in an agent's run, whose loop then raises `tool-started` and `tool-finished`.
    pub turn: Option<Turn>,
    pub on_update: Option<OnUpdate>,
    /// Who is asked, in place of the session's user.
    pub user: Option<Arc<dyn User>>,
    /// `{name, input}` as Claude Code made the call, which is how a package's hooks expect it.
    pub claude_call: Option<Text>,
    /// Whether the call has approval if it needs it, whatever the session says.
    pub is_approved: bool,
    /// Whether the input goes unchecked, whatever the session says.
    pub skips_input_check: bool,
}

#[derive(Clone)]
pub struct Turn {
    pub call_id: String,
    /// The run as it is now. Its ids and its iteration are the tool's too.
    pub snapshot: Value,
}

impl Session {
    /// Calls a tool through every plugin's hooks, and returns its output.
    pub async fn call_tool(&self, name: &str, input: Text) -> Result<Text, Error> {
        let tool = self.find_tool(name).await?;
        self.begin_call(tool, input, Caller::default())?.run().await
    }

    /// Fails if something rules the call out before any hook has seen it.
    pub fn begin_call(
        &self,
        tool: Tool,
        input: Text,
        caller: Caller,
    ) -> Result<ToolCall<'_>, Error> {
        (self.check_enabled(&tool)).inspect_err(|error| self.record_refusal(&tool, error))?;
        self.begin_call_unchecked(tool, input, caller)
    }

    /// Does not ask whether the tool is disabled, which a [`ToolSource::StandIn`] never is.
    pub fn begin_call_unchecked(
        &self,
        tool: Tool,
        input: Text,
        caller: Caller,
    ) -> Result<ToolCall<'_>, Error> {
        let lapsed = self.host.lock_refusal();
        if let Some(refusal) = lapsed.as_ref().or(self.plugins.missing_guard.as_ref()) {
            self.host.record_missing_guard(Some(tool.name()), refusal);
            return Err(refusal.clone());
        }
        Ok(ToolCall::new(self, tool, input, caller))
    }

    /// A call from outside any agent looks like the first of a run with no messages.
    pub fn snapshot(&self, pending_calls: &[&str]) -> Value {
        json!({
            "agentId": AGENT_ID,
            "conversationId": self.id(),
            "runId": self.id(),
            "status": "running",
            "iteration": 1,
            "messages": [],
            "pendingToolCalls": pending_calls,
            "usage": { "inputTokens": 0, "outputTokens": 0, "cacheReadTokens": 0, "cacheWriteTokens": 0 },
        })
    }
}

/// One call of a tool. [`run`](Self::run) takes it through all the steps. An agent admits all the calls of a turn before it
/// executes and concludes any.
pub struct ToolCall<'a> {
    pub(super) session: &'a Session,
    pub tool: Tool,
    pub caller: Caller,
    pub(super) id: String,
    original_input: Text,
    /// What a hook has put in place of the input.
    pub rewritten: Option<Text>,
    /// What hooks have added for the model, with `appendContext`.
    pub context: Vec<Value>,
    /// Whether a hook has answered `stop`.
    pub stops_run: bool,
    /// Until it is admitted, this is a refusal.
    pub(super) permit: Result<Permit, Error>,
    pub(super) started_at: u64,
    /// Covers all the steps, which an agent takes one by one.
    pub(super) span: Span,
}

#[derive(Default)]
pub(super) struct Permit {
    /// A built-in tool's work, as it was when it was allowed.
    pub prepared: Option<Prepared>,
    /// Nobody approved it, so it must still be harmless when it runs.
    pub is_for_harmless_work: bool,
}

impl<'a> ToolCall<'a> {
    fn new(session: &'a Session, tool: Tool, input: Text, mut caller: Caller) -> Self {
        let count = session.call_count.fetch_add(1, Ordering::Relaxed) + 1;
        let turn = caller.turn.as_ref();
        let id = turn.map_or_else(|| format!("call_{count}"), |turn| turn.call_id.clone());
        caller.user = caller.user.or_else(|| session.config.user.clone());
        Self {
            span: info_span!("call", tool = tool.name(), id),
            session,
            id,
            original_input: normalize(&tool, input),
            tool,
            caller,
            rewritten: None,
            context: Vec::new(),
            stops_run: false,
            permit: Err(Error::new(ErrorKind::Refused, "the call was not admitted")),
            started_at: now_ms(),
        }
    }

    pub async fn run(&mut self) -> Outcome {
        self.admit().await?;
        let outcome = self.execute().await;
        self.conclude(outcome).await
    }

    pub fn input(&self) -> &Text {
        self.rewritten.as_ref().unwrap_or(&self.original_input)
    }

    /// For a tool that has run elsewhere, and began so long ago.
    pub fn backdate(&mut self, elapsed: Duration) {
        self.started_at = now_ms().saturating_sub(elapsed.as_millis() as u64);
    }

    /// Why [`execute`](Self::execute) will not run the tool.
    pub fn refusal(&self) -> Option<&Error> {
        self.permit.as_ref().err()
    }

    /// Runs the `beforeTool` hooks, the policy and the approval. It fails if a hook stops the run or
    /// breaks down. A mere refusal is the call's outcome, which the `afterTool` hooks see.
    pub async fn admit(&mut self) -> Result<(), Error> {
        self.session.wake_for_call(&self.tool).await;
        let outcome = self.decide().await;
        if let Some(refusal) = self.refusal() {
            self.session.record_refusal(&self.tool, refusal);
        }
        outcome
    }

    async fn decide(&mut self) -> Result<(), Error> {
        let fields = || Tree::object([("input", self.original_input.clone().into())]);
        let chain = self.ask(Hook::BeforeTool, fields).await;
        let mut chain = chain.inspect_err(|error| self.permit = Err(error.clone()))?;
        self.context.extend(chain.result.remove("appendContext"));
        if chain.says("stop") {
            let stop = self.stop(&chain, Hook::BeforeTool);
            self.permit = Err(stop.clone());
            return Err(stop);
        }
        self.rewritten = chain
            .replacement
            .take()
            .map(|input| match self.tool.source() {
                ToolSource::BuiltIn(_) => normalize(&self.tool, input),
                _ => input,
            });
        self.permit = if chain.ended_by.is_some() {
            let reason = format!("Tool {} was blocked by a runtime hook", self.tool.name());
            Err(refusal(&chain, Hook::BeforeTool, &reason))
        } else {
            let policy = chain.result.get("policy").unwrap_or(&Value::Null);
            self.seek_permit(policy).await
        };
        Ok(())
    }

    async fn seek_permit(&self, hook_policy: &Value) -> Result<Permit, Error> {
        let prepared = self.prepare().await?;
        let pending = PendingCall {
            tool: &self.tool,
            input: self.input(),
            hook_policy,
            is_rewritten: self.is_rewritten(),
            prepared: prepared.as_ref(),
            user: self.caller.user.as_ref(),
            is_approved: self.caller.is_approved || self.session.config.approves_all,
        };
        let is_for_harmless_work = self.session.approve(pending).await?;
        Ok(Permit {
            prepared,
            is_for_harmless_work,
        })
    }

    /// Whether a hook has changed the input of a tool that is not confined.
    fn is_rewritten(&self) -> bool {
        let is_unconfined = matches!(
            self.tool.source(),
            ToolSource::BuiltIn(_) | ToolSource::Server(_)
        );
        // The texts of equal values differ only if keys have been reordered.
        let old = &self.original_input;
        let differs = |new: &Text| new.as_str() != old.as_str() && new.to_value() != old.to_value();
        is_unconfined && self.rewritten.as_ref().is_some_and(differs)
    }

    /// Runs the `afterTool` hooks, which may put another outcome in place of this one.
    pub async fn conclude(&mut self, mut outcome: Outcome) -> Outcome {
        let (started_at, ended_at) = (self.started_at, now_ms());
        let fields = || {
            let times = json!({
                "startedAt": started_at,
                "endedAt": ended_at,
                "durationMs": ended_at.saturating_sub(started_at),
            });
            (Tree::from(times).with("input", self.input().clone()))
                .with("result", as_result(&outcome))
        };
        let mut chain = self.ask(Hook::AfterTool, fields).await?;
        self.context.extend(chain.result.remove("appendContext"));
        if chain.ended_by.is_some() {
            return Err(self.stop(&chain, Hook::AfterTool));
        }
        if let Some(result) = chain.replacement {
            outcome = self.adopt(result.view(), outcome);
        }
        let fields = || Tree::object([("message", self.message(&outcome))]);
        self.raise("tool-finished", fields);
        outcome
    }

    fn stop(&mut self, chain: &ChainResult, hook: Hook) -> Error {
        self.stops_run = true;
        refusal(chain, hook, "A hook stopped the run")
    }

    /// Runs one of the two tool hooks. The payload is built only if some plugin has it.
    async fn ask(
        &self,
        hook: Hook,
        fields: impl FnOnce() -> Tree,
    ) -> Result<ChainResult<'a>, Error> {
        if !self.session.has_hook(hook) {
            return Ok(ChainResult::default());
        }
        let payload = (self.payload(fields())).with("tool", self.tool.definition().clone());
        let claude_call = self.caller.claude_call.as_ref();
        Box::pin(self.session.chain(hook, payload, claude_call))
            .instrument(self.span.clone())
            .await
    }

    pub(super) fn is_observed(&self, event: &str) -> bool {
        (self.caller.turn.is_none() || event == "tool-updated")
            && self.session.has_hook(Hook::OnEvent)
    }

    pub(super) fn raise(&self, event: &str, fields: impl FnOnce() -> Tree) {
        if self.is_observed(event) {
            let turn = self.caller.turn.as_ref();
            let iteration = turn.map_or(json!(1), |turn| turn.snapshot["iteration"].clone());
            let payload =
                (self.payload(fields()).with("type", json!(event))).with("iteration", iteration);
            self.span
                .in_scope(|| self.session.raise_event(payload, None));
        }
    }

    fn payload(&self, fields: Tree) -> Tree {
        let call =
            json!({ "type": "tool-call", "toolCallId": self.id, "toolName": self.tool.name() });
        let call = Tree::from(call).with("input", self.original_input.clone());
        (fields.with("snapshot", self.snapshot())).with("toolCall", call)
    }

    fn snapshot(&self) -> Value {
        match &self.caller.turn {
            Some(turn) => turn.snapshot.clone(),
            None => self.session.snapshot(&[&self.id]),
        }
    }

    fn message(&self, outcome: &Outcome) -> Tree {
        let part = as_result(outcome)
            .with("type", json!("tool-result"))
            .with("toolCallId", json!(self.id))
            .with("toolName", json!(self.tool.name()));
        let message =
            json!({ "id": format!("msg_{}", self.id), "role": "tool", "createdAt": now_ms() });
        Tree::from(message).with("content", Tree::Array(vec![part]))
    }

    /// The outcome that an `afterTool` hook has put in place of the tool's.
    fn adopt(&self, result: View, original: Outcome) -> Outcome {
        let output = result
            .get("output")
            .map_or_else(|| Text::of(&()), Text::from);
        if !result.get("isError").is_some_and(View::is_truthy) {
            return Ok(output);
        }
        let text = output.view().get("error").and_then(View::as_string);
        let text = text.or_else(|| output.view().as_string());
        let text = text.unwrap_or(output.as_str().into()).into_owned();
        // An error that is handed back in the same words keeps its kind and location.
        let original = original.err().filter(|error| error.message() == text);
        Err(original.unwrap_or_else(|| self.error(ErrorKind::Threw, text)))
    }

    pub(super) fn phase(&self) -> Phase {
        Phase::Tool(self.tool.name().to_owned())
    }

    pub(super) fn error(&self, kind: ErrorKind, cause: String) -> Error {
        let error = Error::new(kind, cause);
        match self.tool.source() {
            ToolSource::Plugin(worker) => error.with_origin(worker.origin(self.phase())),
            _ => error,
        }
    }
}

/// A built-in tool takes several forms of input, and a guard should have to know only one.
fn normalize(tool: &Tool, input: Text) -> Text {
    let input = repaired(input, tool.input_schema());
    match tool.source() {
        // One that is too large to parse is refused when it is prepared.
        ToolSource::BuiltIn(tool) => {
            (input.to_bounded_value()).map_or(input, |value| tool.normalize(value).into())
        }
        _ => input,
    }
}

pub(super) fn now_ms() -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.unwrap_or_default().as_millis() as u64
}

/// An outcome as an `afterTool` hook is shown it.
pub fn as_result(outcome: &Outcome) -> Tree {
    match outcome {
        Ok(output) => Tree::object([("output", output.clone().into())]),
        Err(error) => json!({ "output": { "error": error.message() }, "isError": true }).into(),
    }
}

fn refusal(chain: &ChainResult, hook: Hook, default_reason: &str) -> Error {
    let reason = chain.result.get("reason").and_then(Value::as_str);
    let error = Error::new(ErrorKind::Refused, reason.unwrap_or(default_reason));
    match chain.ended_by {
        Some(plugin) => error.with_origin(plugin.worker.origin(Phase::Hook(hook.name()))),
        None => error,
    }
}
