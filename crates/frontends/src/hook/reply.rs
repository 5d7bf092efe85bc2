//! What is to happen after an event, and how each agent is told.

use clinch_base::{Error, ErrorKind, text};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::agent::{Agent, Moment};
use super::{Event, attendance, output, question};

/// The status with which every agent refuses what a hook was asked about, if it is given a reason.
const REFUSAL_STATUS: u8 = 2;

/// What a hook prints, and the status that it ends with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub stdout: String,
    pub stderr: String,
    pub status: u8,
}

/// The default leaves all to the agent. Nothing in it can approve a call.
#[derive(Clone, Default)]
pub(super) struct Verdict {
    /// Why a prompt or a call is refused. After a call, what the model is told for its result.
    pub denial: Option<String>,
    /// Why the run ends.
    pub stop: Option<String>,
    /// Why the user must approve the call.
    pub question: Option<String>,
    pub input: Option<Value>,
    pub output: Option<Value>,
    /// For the model.
    pub context: Option<String>,
    /// For the user.
    pub notice: Option<String>,
}

impl Verdict {
    pub fn deny(reason: String) -> Self {
        // Codex passes over a denial with a blank reason.
        let reason = Some(reason).filter(|reason| !reason.trim().is_empty());
        Self {
            denial: Some(reason.unwrap_or_else(|| "(a plugin left this empty)".to_owned())),
            ..Self::default()
        }
    }

    pub fn stopping(self, reason: String) -> Self {
        let stop = Some(reason);
        Self { stop, ..self }
    }

    /// For an event that the plugins have not answered.
    pub fn failure(event: &Event, error: &Error) -> Self {
        let message = format!("clinch: {}", explained(error));
        let notice = Self {
            notice: Some(message.clone()),
            ..Self::default()
        };
        match event.moment {
            Some(Moment::Prompt | Moment::BeforeTool) => Self::deny(message),
            Some(Moment::AfterTool | Moment::ToolFailed) => {
                let cause = format!("The tool has run, but its result is withheld. {message}");
                let withheld = Err(Error::new(ErrorKind::Refused, cause));
                let own = event.tool_use().ok();
                (own.and_then(|own| output::replacing(event, &own, &withheld)))
                    .unwrap_or(notice.stopping(message))
            }
            // The stop for a failed call's result would have come with this answer.
            Some(Moment::TurnEnd) => notice.stopping(message),
            // A denial at the end of a run would make the agent go on.
            _ => notice,
        }
    }
}

pub(super) fn explained(error: &Error) -> String {
    let help = error.help().map(|help| format!("; {help}"));
    error.message_with_denials() + &help.unwrap_or_default()
}

impl Reply {
    /// The reply that says nothing.
    pub fn silence(event: &Event) -> Self {
        Self::new(event, Verdict::default())
    }

    /// The denial for an event that cannot be read or answered.
    pub fn failure(agent: Agent, event: Option<&Event>, error: &Error) -> Self {
        let message = text::lines(&format!("clinch: {}", explained(error)));
        if let Some(event) = event {
            return Self::new(event, Verdict::failure(event, error));
        }
        let denial =
            json!({ "permission": "deny", "user_message": message, "agent_message": message });
        Self {
            stdout: match agent {
                Agent::Cursor => format!("{denial}\n"),
                _ => String::new(),
            },
            stderr: message + "\n",
            status: REFUSAL_STATUS,
        }
    }

    /// The reply as the process that the agent has started is to print it. Gemini CLI would wait for
    /// ever on a question that nobody is there to answer, and only that process can tell.
    pub fn for_parent(self, event: &Event) -> Self {
        if event.agent != Agent::Gemini {
            return self;
        }
        let reply: Value = serde_json::from_str(&self.stdout).unwrap_or_default();
        if reply["decision"] != "ask" || attendance::gemini_has_user() {
            return self;
        }
        let question = reply["reason"].as_str().unwrap_or_default();
        let reason = question::unasked(question, "Gemini CLI has no user here to ask");
        Self::new(event, Verdict::deny(reason))
    }

    pub(super) fn new(event: &Event, mut verdict: Verdict) -> Self {
        // The agent shows these in a terminal. A result is the model's alone, and stays as it is.
        let is_result = event.moment == Some(Moment::AfterTool);
        let denial = verdict.denial.as_mut().filter(|_| !is_result);
        let shown = [
            &mut verdict.stop,
            &mut verdict.question,
            &mut verdict.notice,
        ];
        for message in shown.into_iter().flatten().chain(denial) {
            *message = text::lines(message);
        }
        let mut stderr = String::new();
        let fields = match event.agent {
            Agent::Cursor => {
                let notice = verdict.notice.take().or(verdict.stop.take());
                stderr.extend(notice.map(|notice| notice + "\n"));
                for_cursor(event, verdict)
            }
            _ => for_cli(event, verdict),
        };
        // Cursor takes an empty output for a failure.
        let is_silent = fields.is_empty() && event.agent != Agent::Cursor;
        Self {
            stdout: match is_silent {
                true => String::new(),
                false => format!("{}\n", Value::Object(fields)),
            },
            stderr,
            status: 0,
        }
    }
}

/// Claude Code's form, from which Codex and Gemini CLI each depart a little.
fn for_cli(event: &Event, verdict: Verdict) -> Map<String, Value> {
    let mut reply = json!({ "systemMessage": verdict.notice });
    let mut specific =
        json!({ "additionalContext": verdict.context, "updatedToolOutput": verdict.output });
    let denial = verdict.denial.map(|reason| ("deny", reason));
    let decision = denial.or(verdict.question.map(|reason| ("ask", reason)));
    match (event.agent, event.moment, decision) {
        (_, _, None) => {}
        (Agent::Gemini, _, Some((decision, reason))) => {
            if decision == "ask" {
                reply["systemMessage"] = json!(reason);
            }
            (reply["decision"], reply["reason"]) = (json!(decision), json!(reason));
        }
        (_, Some(Moment::BeforeTool), Some((decision, reason))) => {
            specific["permissionDecision"] = decision.into();
            specific["permissionDecisionReason"] = reason.into();
        }
        (_, _, Some((_, reason))) => {
            (reply["decision"], reply["reason"]) = (json!("block"), json!(reason));
        }
    }
    match (event.agent, verdict.input) {
        (_, None) => {}
        (Agent::Gemini, Some(input)) => specific["tool_input"] = input,
        (Agent::Codex, Some(input)) => {
            // Codex takes an input only with this word, and still applies its own approvals.
            specific["permissionDecision"] = "allow".into();
            specific["updatedInput"] = input;
        }
        (_, Some(input)) => specific["updatedInput"] = input,
    }
    // Codex discards a whole reply that asks it to stop.
    if let Some(reason) = verdict.stop.filter(|_| event.agent != Agent::Codex) {
        (reply["continue"], reply["stopReason"]) = (json!(false), json!(reason));
    }
    let mut specific = stated(specific);
    if !specific.is_empty() {
        specific.insert("hookEventName".to_owned(), json!(event.name));
        reply["hookSpecificOutput"] = specific.into();
    }
    stated(reply)
}

fn for_cursor(event: &Event, verdict: Verdict) -> Map<String, Value> {
    stated(match event.moment {
        Some(Moment::BeforeTool) => {
            // It has no word for "no opinion", and refuses a reply that has none of the three.
            let (permission, message) = match (verdict.denial, verdict.question) {
                (Some(reason), _) => ("deny", Some(reason)),
                (None, Some(reason)) => ("ask", Some(reason)),
                (None, None) => ("allow", None),
            };
            json!({
                "permission": permission,
                "user_message": message,
                "agent_message": message,
                "updated_input": verdict.input,
            })
        }
        Some(Moment::Prompt) => {
            json!({ "continue": verdict.denial.is_none(), "user_message": verdict.denial })
        }
        _ => {
            json!({ "additional_context": verdict.context, "updated_mcp_tool_output": verdict.output })
        }
    })
}

fn stated(fields: Value) -> Map<String, Value> {
    let Value::Object(mut fields) = fields else {
        return Map::new();
    };
    fields.retain(|_, value| !value.is_null());
    fields
}
