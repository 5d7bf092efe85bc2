//! The file of `run --record`: each request to the model, and the reply.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use clinch_base::files::{Replacement, real_path};
use clinch_base::text::replace_path;
use clinch_base::{Error, ErrorKind};
use clinch_session::Session;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::providers::{Choice, provider_keys};

const VERSION: u64 = 1;

/// Stands for the workspace's path, so that a recording plays in any.
const WORKSPACE: &str = "${clinch:workspace}";

#[derive(Deserialize, Serialize)]
pub struct Recording {
    version: u64,
    pub provider: String,
    pub model: String,
    pub prompt: String,
    pub(super) turns: Vec<Turn>,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Turn {
    /// The rules, if they differ from those of the turn before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Vec<String>>,
    /// The request starts with this many messages of the one before.
    pub kept: usize,
    /// The request's other messages, in the provider format.
    pub messages: Vec<Value>,
    /// The events of the model's stream.
    pub reply: Vec<Value>,
    /// The outputs of built-in and MCP tools by call id, before any hook saw them. A test cannot
    /// run those tools.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, Output>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Output {
    pub tool: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub output: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Output {
    pub fn new(tool: &str, outcome: Result<Value, Error>) -> Self {
        Self {
            tool: tool.to_owned(),
            error: outcome.as_ref().err().map(Error::message),
            output: outcome.unwrap_or_default(),
        }
    }
}

impl Recording {
    /// Parses a recording. `path` is only used in errors.
    pub fn parse(path: &Path, text: &str, workspace: &Path) -> Result<Self, Error> {
        let invalid = |cause| {
            let remedy = "make one with `clinch run --record`";
            Error::file(path, format!("it is not a recording: {cause}; {remedy}"))
        };
        let mut value =
            clinch_base::json::parse(text).map_err(|error| invalid(error.to_string()))?;
        if let Some(version) = value["version"].as_u64().filter(|it| *it != VERSION) {
            let cause = format!(
                "it is a recording of version {version}, and this clinch reads {VERSION}; update clinch"
            );
            return Err(Error::file(path, cause));
        }
        let workspace = real_path(workspace);
        rewrite(&mut value, &|text| {
            text.replace(WORKSPACE, &workspace.to_string_lossy())
        });
        let recording = Self::deserialize(value).map_err(|error| invalid(error.to_string()))?;
        let lacks_text =
            |event: &Value| event["type"] == "text-delta" && !event["text"].is_string();
        let mut turns = recording.turns.iter();
        match turns.position(|turn| turn.reply.iter().any(lacks_text)) {
            Some(index) => Err(invalid(format!(
                "a `text` in reply {} is not a string",
                index + 1
            ))),
            None => Ok(recording),
        }
    }
}

#[derive(Default)]
pub struct Recorder(RefCell<RecorderState>);

#[derive(Default)]
struct RecorderState {
    turns: Vec<Turn>,
    /// The rules and the messages of the last request.
    rules: Vec<String>,
    messages: Vec<Value>,
}

impl Recorder {
    /// Checks that the file can be written, before the run is paid for.
    pub fn check(path: &Path) -> Result<(), Error> {
        if path.exists() && !path.is_file() {
            return Err(Error::file(path, "it is not a regular file; name another"));
        }
        Replacement::json(path, &()).map(drop)
    }

    pub(super) fn record_turn(&self, rules: &[String], messages: Vec<Value>, reply: Vec<Value>) {
        let mut state = self.0.borrow_mut();
        let pairs = state.messages.iter().zip(&messages);
        let kept = pairs.take_while(|(old, new)| old == new).count();
        let turn = Turn {
            rules: (state.rules != rules).then(|| rules.to_vec()),
            kept,
            messages: messages[kept..].to_vec(),
            reply,
            outputs: BTreeMap::new(),
        };
        state.turns.push(turn);
        (state.rules, state.messages) = (rules.to_vec(), messages);
    }

    pub(super) fn record_output(&self, call: &str, output: Output) {
        if let Some(turn) = self.0.borrow_mut().turns.last_mut() {
            turn.outputs.insert(call.to_owned(), output);
        }
    }

    pub fn save(
        self,
        path: &Path,
        prompt: &str,
        choice: &Choice,
        session: &Session,
    ) -> Result<(), Error> {
        let turns = self.0.into_inner().turns;
        if turns.is_empty() {
            let cause = format!(
                "{} was not written: the model was never asked",
                path.display()
            );
            return Err(Error::new(ErrorKind::NotFound, cause));
        }
        let mut value = json!(Recording {
            version: VERSION,
            provider: choice.provider_id.clone(),
            model: choice.model_id.clone(),
            prompt: prompt.to_owned(),
            turns,
        });
        mask(&mut value, &provider_keys(session));
        let workspace = real_path(session.workspace());
        if workspace.parent().is_some() {
            let path = workspace.to_string_lossy();
            rewrite(&mut value, &|text| replace_path(text, &path, WORKSPACE));
        }
        Replacement::json(path, &value)?.commit()
    }
}

/// Hides the providers' keys: in what is saved, and in what is compared with that.
pub(super) fn mask(value: &mut Value, keys: &[String]) {
    rewrite(value, &|text| masked(text, keys));
}

pub(super) fn masked(text: &str, keys: &[String]) -> String {
    (keys.iter()).fold(text.to_owned(), |text, key| text.replace(key, "***"))
}

fn rewrite(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(fields) => {
            let changed = std::mem::take(fields).into_iter().map(|(key, mut field)| {
                rewrite(&mut field, change);
                (change(&key), field)
            });
            *fields = changed.collect();
        }
        _ => {}
    }
}
