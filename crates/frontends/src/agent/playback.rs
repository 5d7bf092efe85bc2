//! Replies that come from no model: a recording's, or a test's script.

use std::cell::RefCell;

use clinch_base::{Error, ErrorKind};
use clinch_session::{Session, Tool, ToolSource};
use clinch_tools::BuiltIn;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Ending;
use super::recording::{Output, Recording, Turn};

/// How much of each side of a difference is quoted.
const EXCERPT_CHARS: usize = 160;

pub struct Playback {
    /// The recording's name. A script has none, and its requests are not compared with anything.
    name: Option<String>,
    turns: Vec<Turn>,
    is_test: bool,
    progress: RefCell<Progress>,
}

#[derive(Default)]
struct Progress {
    requests: Vec<Value>,
    /// The rules and the messages that were recorded for the last request.
    rules: Vec<String>,
    messages: Vec<Value>,
    fault: Option<Error>,
}

/// This mirrors `ScriptedReply` in `runtime-js/types/clinch.d.ts`.
#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a reply is a string, or `{text, toolCalls: [{name, input}]}`"
)]
pub enum ScriptedReply {
    Text(String),
    ScriptedParts(ScriptedParts),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScriptedParts {
    text: Option<String>,
    #[serde(default)]
    tool_calls: Vec<ScriptedCall>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedCall {
    name: String,
    input: Option<Value>,
    #[serde(default)]
    output: Value,
    error: Option<String>,
}

impl Playback {
    pub fn of_recording(name: String, recording: Recording) -> Self {
        Self {
            name: Some(name),
            turns: recording.turns,
            is_test: false,
            progress: RefCell::default(),
        }
    }

    pub fn of_script(replies: Vec<ScriptedReply>) -> Self {
        Self {
            name: None,
            turns: replies.into_iter().zip(1..).map(scripted_turn).collect(),
            is_test: false,
            progress: RefCell::default(),
        }
    }

    /// Has stand-ins take the place of the built-in and MCP tools, which a test may not run.
    pub fn for_test(self) -> Self {
        let is_test = true;
        Self { is_test, ..self }
    }

    pub(super) fn stand_ins(&self, session: &Session) -> Vec<Tool> {
        if !self.is_test {
            return Vec::new();
        }
        let outputs = self.turns.iter().flat_map(|turn| turn.outputs.values());
        let named = |output: &Output| {
            Map::from_iter([
                ("name".to_owned(), json!(output.tool)),
                ("description".to_owned(), json!("")),
                ("inputSchema".to_owned(), json!({ "type": "object" })),
            ])
        };
        let definitions = BuiltIn::ALL.map(|tool| tool.definition(&[])).into_iter();
        let mut tools = session.all_tools();
        let real = tools.len();
        for definition in definitions.chain(outputs.map(named)) {
            if !tools.iter().any(|tool| definition["name"] == tool.name()) {
                tools.push(Tool::new(definition, ToolSource::StandIn));
            }
        }
        tools.split_off(real)
    }

    /// Returns the recorded output for a stand-in that the last reply called.
    pub(super) fn output(&self, call: &str) -> Result<Value, Error> {
        let last = self.progress.borrow().requests.len().checked_sub(1);
        match last.and_then(|last| self.turns.get(last)?.outputs.get(call)) {
            Some(Output {
                error: Some(error), ..
            }) => Err(Error::new(ErrorKind::Threw, error)),
            Some(Output { output, .. }) => Ok(output.clone()),
            None => Ok(Value::Null),
        }
    }

    pub(super) fn reply(&self, rules: &[String], request: Value) -> Result<Vec<Value>, Error> {
        let mut progress = self.progress.borrow_mut();
        let turn = self.turns.get(progress.requests.len());
        let difference = match turn {
            Some(turn) if self.name.is_some() => progress.compare(turn, rules, &request),
            Some(_) => None,
            None => Some("there is no reply left for it".to_owned()),
        };
        progress.requests.push(request);
        match difference {
            Some(difference) => {
                let fault = self.diverged(format!(
                    "at request {}: {difference}",
                    progress.requests.len()
                ));
                Err(progress.fault.insert(fault).clone())
            }
            None => Ok(turn.map(|turn| turn.reply.clone()).unwrap_or_default()),
        }
    }

    /// Checks that the finished run kept to the recording. A script may have replies to spare.
    pub fn verdict(&self, ending: &Ending) -> Result<(), Error> {
        let progress = self.progress.borrow();
        progress.fault.clone().map_or(Ok(()), Err)?;
        let (asked, recorded) = (progress.requests.len(), self.turns.len());
        let reason = ending.reason.as_ref().map(|reason| format!(": {reason}"));
        let reason = reason.unwrap_or_default();
        match self.name.is_some() && asked < recorded {
            true => Err(self.diverged(format!(
                "by ending after {asked} of its {recorded} requests{reason}"
            ))),
            false => Ok(()),
        }
    }

    pub fn requests(&self) -> Vec<Value> {
        self.progress.borrow().requests.clone()
    }

    fn diverged(&self, how: String) -> Error {
        let name = self.name.as_deref().unwrap_or("its script");
        Error::new(
            ErrorKind::Configuration,
            format!("the run diverges from {name} {how}"),
        )
    }
}

impl Progress {
    fn compare(&mut self, turn: &Turn, rules: &[String], request: &Value) -> Option<String> {
        if let Some(recorded) = &turn.rules {
            self.rules.clone_from(recorded);
        }
        self.messages.truncate(turn.kept);
        self.messages.extend_from_slice(&turn.messages);
        if self.rules != rules {
            return Some(describe_difference(
                "the rules differ",
                &json!(self.rules),
                &json!(rules),
            ));
        }
        let (recorded, asked) = (&self.messages, request["messages"].as_array()?);
        let mut indexes = 0..recorded.len().max(asked.len());
        let index = indexes.find(|index| recorded.get(*index) != asked.get(*index))?;
        let [recorded, asked] = [recorded, asked].map(|all| all.get(index).unwrap_or(&Value::Null));
        Some(describe_difference(
            &format!("message {} differs", index + 1),
            recorded,
            asked,
        ))
    }
}

/// Quotes both values from shortly before their first difference.
fn describe_difference(what: &str, recorded: &Value, asked: &Value) -> String {
    let texts = [recorded, asked].map(|value| match value {
        Value::Null => "nothing".to_owned(),
        value => value.to_string(),
    });
    let pairs = texts[0].chars().zip(texts[1].chars());
    let start = pairs.take_while(|(old, new)| old == new).count();
    let start = start.saturating_sub(EXCERPT_CHARS / 2);
    let [recorded, asked] = texts.map(|text| {
        let excerpt: String = text.chars().skip(start).take(EXCERPT_CHARS).collect();
        let before = if start > 0 { "..." } else { "" };
        let after = if text.ends_with(&excerpt) { "" } else { "..." };
        format!("{before}{excerpt}{after}")
    });
    format!("{what}\nrecorded: {recorded}\nthis run: {asked}")
}

fn scripted_turn((reply, number): (ScriptedReply, usize)) -> Turn {
    let (text, calls) = match reply {
        ScriptedReply::Text(text) => (Some(text), Vec::new()),
        ScriptedReply::ScriptedParts(ScriptedParts { text, tool_calls }) => (text, tool_calls),
    };
    let reason = if calls.is_empty() {
        "stop"
    } else {
        "tool-calls"
    };
    let mut turn = Turn::default();
    turn.reply
        .extend(text.map(|text| json!({ "type": "text-delta", "text": text })));
    for (call, position) in calls.into_iter().zip(1..) {
        let ScriptedCall {
            name: tool,
            input,
            output,
            error,
        } = call;
        let (id, input) = (
            format!("call_{number}_{position}"),
            input.unwrap_or_else(|| json!({})),
        );
        turn.reply.push(json!({ "type": "tool-call-delta", "toolCallId": id, "toolName": tool, "input": input }));
        // Only a call with a scripted outcome gets a stand-in, or a misspelt name would pass for
        // the plugin's tool.
        if !output.is_null() || error.is_some() {
            turn.outputs.insert(
                id,
                Output {
                    tool,
                    output,
                    error,
                },
            );
        }
    }
    turn.reply
        .push(json!({ "type": "finish", "reason": reason }));
    turn
}
