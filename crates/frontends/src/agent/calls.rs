//! A turn's tool calls, which the loop takes through the session's steps one by one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use clinch_base::json::Text;
use clinch_base::{Error, ErrorKind};
use clinch_session::{Caller, ToolCall, ToolSource, Turn, as_result};
use serde_json::{Value, json};

use super::Agent;
use super::messages::Call;
use super::recording::Output;

pub struct Calls<'a> {
    agent: &'a Agent<'a>,
    /// The calls that are between two steps, by id.
    waiting: RefCell<HashMap<String, PendingCall<'a>>>,
}

struct PendingCall<'a> {
    /// This is an error if the session would not even begin it.
    call: Result<ToolCall<'a>, Error>,
    outcome: Option<Result<Text, Error>>,
}

impl<'a> Calls<'a> {
    pub fn new(agent: &'a Agent<'a>) -> Self {
        let waiting = RefCell::default();
        Self { agent, waiting }
    }

    /// Runs the guards, and returns their result as that of one `beforeTool` hook. A refusal is
    /// left for `execute` to report.
    pub async fn admit(&self, asked: Call, snapshot: Value) -> Value {
        let (id, mut call) = (asked.id.clone(), self.begin(asked, snapshot).await);
        let mut result = json!({});
        if let Ok(call) = &mut call {
            let admission = self.agent.unless_interrupted(call.admit()).await;
            result = hook_result(call, admission.as_ref().err());
            result["input"] = call.input().to_value();
        }
        self.keep(id, call, None);
        result
    }

    pub async fn execute(&self, id: String, snapshot: Value) -> Result<Value, Error> {
        let Some(PendingCall { mut call, .. }) = self.take(&id, snapshot) else {
            return Err(Error::new(ErrorKind::Refused, "the call was not admitted"));
        };
        let outcome = match &mut call {
            Ok(call) => self.outcome_of(&id, call).await,
            Err(error) => Err(error.clone()),
        };
        self.keep(id, call, Some(outcome.clone().map(Text::from)));
        outcome
    }

    /// Runs the `afterTool` hooks, and returns their result as that of one.
    pub async fn conclude(&self, asked: Call, snapshot: Value, flaw: &Value) -> Value {
        let PendingCall { call, outcome } = match self.take(&asked.id, snapshot.clone()) {
            Some(waiting) => waiting,
            None => PendingCall {
                call: self.begin(asked, snapshot).await,
                outcome: None,
            },
        };
        let Ok(mut call) = call else {
            return json!({});
        };
        let outcome = outcome.unwrap_or_else(|| {
            let cause = flaw["error"].as_str().unwrap_or_default();
            Err(Error::new(ErrorKind::InvalidInput, cause))
        });
        let outcome = call.conclude(outcome).await;
        let mut result = hook_result(&mut call, outcome.as_ref().err());
        result["result"] = json!(as_result(&outcome));
        result
    }

    async fn begin(
        &self,
        Call { id, name, input }: Call,
        snapshot: Value,
    ) -> Result<ToolCall<'a>, Error> {
        let Agent { session, model, .. } = self.agent;
        let on_event = self.agent.on_event.clone();
        let about = json!({
            "type": "tool-updated",
            "iteration": snapshot["iteration"],
            "toolCall": { "type": "tool-call", "toolCallId": id, "toolName": name },
        });
        let caller = Caller {
            turn: Some(Turn {
                call_id: id,
                snapshot,
            }),
            on_update: Some(Arc::new(move |update| {
                let mut event = about.clone();
                event["update"] = update;
                on_event(event);
            })),
            user: None,
            ..Caller::default()
        };
        let stand_ins = model.playback().map(|playback| playback.stand_ins(session));
        match stand_ins
            .into_iter()
            .flatten()
            .find(|tool| tool.name() == name)
        {
            Some(tool) => session.begin_call_unchecked(tool, input.into(), caller),
            None => session.begin_call(session.find_tool(&name).await?, input.into(), caller),
        }
    }

    async fn outcome_of(&self, id: &str, call: &mut ToolCall<'_>) -> Result<Value, Error> {
        let was_admitted = call.refusal().is_none();
        let outcome = self.agent.unless_interrupted(call.execute()).await;
        let outcome = outcome.map(|output| output.to_value());
        let (name, provider) = (call.tool.name(), call.tool.source());
        match (provider, self.agent.model.playback(), self.agent.recorder) {
            (ToolSource::StandIn, Some(playback), _) => outcome.and_then(|_| playback.output(id)),
            (ToolSource::BuiltIn(_) | ToolSource::Server(_), _, Some(recorder)) => {
                // A hook's refusal is not recorded, since the hook runs again in a replay. A lack
                // of approval is.
                let is_hook = |error: &Error| !was_admitted && error.plugin_path().is_some();
                let outcome_to_keep = outcome.clone().or_else(|error| match is_hook(&error) {
                    true => Ok(Value::Null),
                    false => Err(error),
                });
                recorder.record_output(id, Output::new(name, outcome_to_keep));
                outcome
            }
            _ => outcome,
        }
    }

    fn take(&self, id: &str, snapshot: Value) -> Option<PendingCall<'a>> {
        let mut waiting = self.waiting.borrow_mut().remove(id)?;
        if let Ok(call) = &mut waiting.call
            && let Some(turn) = &mut call.caller.turn
        {
            turn.snapshot = snapshot;
        }
        Some(waiting)
    }

    fn keep(
        &self,
        id: String,
        call: Result<ToolCall<'a>, Error>,
        outcome: Option<Result<Text, Error>>,
    ) {
        self.waiting
            .borrow_mut()
            .insert(id, PendingCall { call, outcome });
    }
}

/// Returns what the hooks of one step have said to the loop.
fn hook_result(call: &mut ToolCall, error: Option<&Error>) -> Value {
    let context = call.context.pop().filter(Value::is_string);
    let reason = error.filter(|_| call.stops_run).map(Error::message);
    json!({ "appendContext": context, "stop": call.stops_run, "reason": reason })
}
