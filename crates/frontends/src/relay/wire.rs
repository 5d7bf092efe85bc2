//! Cline's side of the protocol.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clinch_base::json::{Text, Tree};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::ser::{Formatter, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// On an error with this in it, Cline initialises the host and sends the call again.
pub const UNKNOWN_PLUGIN: &str = "Unknown sandbox plugin id:";

/// The arguments stay unparsed, so that those which are nested too deeply fail their call alone.
#[derive(Deserialize)]
pub struct Call {
    pub id: Value,
    pub method: Method,
    pub args: Box<RawValue>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Method {
    Initialize,
    Dispose,
    AbortToolCall,
    ExecuteTool,
    InvokeHook,
    ExecuteCommand,
    ResolveRuleContent,
    BuildMessages,
    /// It is answered with an error, so that Cline does not wait for it.
    #[serde(untagged)]
    Unknown(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Initialize {
    pub plugin_paths: Vec<PathBuf>,
    pub provider_id: Option<String>,
    pub model_id: Option<String>,
    pub cwd: Option<PathBuf>,
    /// By a plugin's name, or `*`.
    #[serde(default)]
    pub policy: Value,
    /// The other names by which the policy may know each plugin.
    #[serde(default)]
    pub policy_names: HashMap<PathBuf, Vec<String>>,
    /// Among these are the data for the context of `setup`.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

impl Initialize {
    pub fn enables(&self, entry: &Path, name: &str) -> bool {
        let others = self.policy_names.get(entry).into_iter().flatten();
        let mut names = [name]
            .into_iter()
            .chain(others.map(String::as_str))
            .chain(["*"]);
        names.find_map(|name| self.policy[name]["enabled"].as_bool()) != Some(false)
    }
}

/// Whom a call is for. It can be read even if the rest cannot.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Address {
    pub plugin_id: String,
    pub contribution_id: String,
    pub hook_name: String,
    pub call_id: String,
    pub aborted: bool,
}

/// What a call gives its handler. What may be large stays text.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Arguments {
    pub input: Option<Text>,
    pub payload: Option<Text>,
    pub context: Value,
    pub messages: Vec<Value>,
}

pub fn response(id: &Value, outcome: Result<Option<Tree>, String>) -> Tree {
    let head = Tree::from(json!({ "type": "response", "id": id, "ok": outcome.is_ok() }));
    match outcome {
        Ok(None) => head,
        Ok(Some(result)) => head.with("result", result),
        Err(message) => head.with("error", json!({ "message": message })),
    }
}

pub fn event(name: &str, payload: Value) -> Tree {
    Tree::from(json!({ "type": "event", "name": name })).with("payload", payload)
}

pub fn write_message(to: impl Write, message: &Tree) -> io::Result<()> {
    let mut to = BufWriter::new(to);
    message.serialize(&mut Serializer::with_formatter(&mut to, OneLine))?;
    to.write_all(b"\n")?;
    to.flush()
}

/// Escapes the two characters that the relay's `readline` may take for the end of a line.
struct OneLine;

impl Formatter for OneLine {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        to: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut start = 0;
        for (index, found) in text.match_indices(['\u{2028}', '\u{2029}']) {
            let escaped = if found == "\u{2028}" {
                r"\u2028"
            } else {
                r"\u2029"
            };
            write!(to, "{}{escaped}", &text[start..index])?;
            start = index + found.len();
        }
        to.write_all(&text.as_bytes()[start..])
    }

    fn write_raw_fragment<W: ?Sized + Write>(&mut self, to: &mut W, json: &str) -> io::Result<()> {
        self.write_string_fragment(to, json)
    }
}

/// Cline runs a handler a second time if its error has certain words in it. An invisible word
/// joiner in each keeps it from seeing them.
pub fn mask_retry_words(message: &str) -> String {
    static RETRY_WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let words = format!("(?i)cyclic|circular|bigint|cloned|{UNKNOWN_PLUGIN}");
        Regex::new(&words).expect("the pattern is valid")
    });
    let broken = RETRY_WORDS.replace_all(message, |found: &regex::Captures| {
        let (first, rest) = found[0].split_at(1);
        format!("{first}\u{2060}{rest}")
    });
    // One word may begin with the last letter of another.
    match RETRY_WORDS.is_match(&broken) {
        true => mask_retry_words(&broken),
        false => broken.into_owned(),
    }
}
