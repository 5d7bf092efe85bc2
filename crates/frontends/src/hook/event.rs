//! An event, as an agent writes it to its hook.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::{env, fmt};

use clinch_base::files::real_path;
use clinch_base::{Error, ErrorKind, bom};
use regex::bytes::{Captures, Regex};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::agent::{Agent, Moment};

/// Cursor's events before one kind of tool. `preToolUse` covers them all, so they are not asked
/// for, but they are guarded if they come.
const CURSOR_GATES: [&str; 3] = [
    "beforeShellExecution",
    "beforeReadFile",
    "beforeMCPExecution",
];

#[derive(Clone, Debug)]
pub struct Event {
    pub(super) agent: Agent,
    pub(super) name: String,
    /// `None` for an event that no plugin has a hook for.
    pub(super) moment: Option<Moment>,
    /// The agent's name for all that follows from one prompt.
    pub(super) run_id: Option<String>,
    /// What relative paths start from.
    pub(super) cwd: Option<PathBuf>,
    session_id: String,
    workspace: PathBuf,
    pub(super) json: Arc<[u8]>,
}

/// The fields that say where an event is to go. The rest may be large, and is read only there.
#[derive(Deserialize)]
struct Header {
    hook_event_name: String,
    session_id: Option<String>,
    conversation_id: Option<String>,
    prompt_id: Option<String>,
    turn_id: Option<String>,
    generation_id: Option<String>,
    cwd: Option<PathBuf>,
    workspace_roots: Option<Vec<PathBuf>>,
    cursor_version: Option<IgnoredAny>,
}

/// A call of a tool, in the agent's terms.
#[derive(Clone)]
pub(super) struct ToolUse {
    pub id: Option<String>,
    pub name: String,
    pub input: Value,
    /// An MCP server's name, and its own name for the tool.
    pub server: Option<(String, String)>,
    /// What the tool gave, or the message of its failure. Null before it has run.
    pub response: Value,
}

impl Event {
    /// It also goes by the folder and the variables that the agent has given this process.
    pub fn parse(agent: Agent, bytes: &[u8]) -> Result<Self, Error> {
        let json = bom::strip_bytes(bytes).trim_ascii();
        if !json.starts_with(b"{") {
            return Err(unreadable("standard input is not a JSON object"));
        }
        let header: Header = serde_json::from_slice(json).map_err(unreadable)?;
        let name = header.hook_event_name;
        // Cursor also runs the hooks in Claude Code's settings, with events of its own.
        let agent = header.cursor_version.map_or(agent, |_| Agent::Cursor);
        let moment = moment(agent, &name)?;
        let mut cwd = header.cwd.filter(|cwd| cwd.is_absolute());
        if agent == Agent::Codex {
            // It has to agree with this process's folder, in whose path there is no link.
            cwd = cwd.as_deref().map(real_path).map(PathBuf::from);
        }
        let is_call = matches!(moment, Some(Moment::BeforeTool | Moment::AfterTool));
        // `cwd` follows the model's commands, which must not lead away from the project's guards.
        let root = match agent {
            Agent::Claude => env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from),
            Agent::Codex if is_call => env::current_dir().ok(),
            Agent::Cursor => header.workspace_roots.into_iter().flatten().next(),
            Agent::Codex | Agent::Gemini => None,
        };
        let workspace = (root.filter(|root| root.is_absolute()))
            .or_else(|| cwd.clone())
            .map_or_else(env::current_dir, Ok)
            .map_err(|error| unreadable(format!("it names no workspace: {error}")))?;
        Ok(Self {
            agent,
            name,
            moment,
            run_id: (header.prompt_id.or(header.turn_id)).or(header.generation_id),
            cwd,
            session_id: (header.conversation_id.or(header.session_id)).unwrap_or_default(),
            workspace,
            json: json.into(),
        })
    }

    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// The folder that the agent was started in.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    pub fn ends_session(&self) -> bool {
        self.moment == Some(Moment::SessionEnd)
    }

    /// Whether the agent would put a hook's question to its user. Elsewhere it runs the tool.
    pub(super) fn takes_question(&self) -> bool {
        match self.agent {
            Agent::Claude | Agent::Gemini => true,
            Agent::Codex => false,
            Agent::Cursor => matches!(&*self.name, "beforeShellExecution" | "beforeMCPExecution"),
        }
    }

    pub(super) fn takes_input(&self) -> bool {
        !CURSOR_GATES.contains(&&*self.name)
    }

    pub(super) fn body(&self) -> Result<Value, Error> {
        serde_json::from_slice(&self.json)
            .or_else(|_| serde_json::from_slice(&without_half_pairs(&self.json)))
            .map_err(unreadable)
    }

    pub(super) fn tool_use(&self) -> Result<ToolUse, Error> {
        let mut body = self.body()?;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let (name, input) = match &*self.name {
            "beforeShellExecution" => (Some("Shell".into()), json!({ "command": body["command"] })),
            "beforeReadFile" => (
                Some("Read".into()),
                json!({ "file_path": body["file_path"] }),
            ),
            _ => (text(&body["tool_name"]), body["tool_input"].take()),
        };
        let name = name.ok_or_else(|| unreadable("it has no `tool_name`"))?;
        let server = match self.agent {
            Agent::Claude | Agent::Codex => (name.strip_prefix("mcp__"))
                .and_then(|rest| rest.split_once("__"))
                .map(|(server, tool)| (server.to_owned(), tool.to_owned())),
            Agent::Gemini => {
                let context = &body["mcp_context"];
                text(&context["server_name"]).zip(text(&context["tool_name"]))
            }
            Agent::Cursor => text(&body["mcp_server_name"])
                .map(|server| (server, name.trim_start_matches("MCP:").to_owned())),
        };
        let response = body[match (self.agent, self.moment) {
            (Agent::Cursor, Some(Moment::ToolFailed)) => "error_message",
            (Agent::Cursor, _) => "tool_output",
            (_, Some(Moment::ToolFailed)) => "error",
            _ => "tool_response",
        }]
        .take();
        // Cursor writes some values as JSON inside a string.
        let unwrapped = |value: Value| match value.as_str() {
            Some(json) if self.agent == Agent::Cursor => (serde_json::from_str(json).ok())
                .filter(|inner: &Value| inner.is_object() || inner.is_array())
                .unwrap_or(value),
            _ => value,
        };
        Ok(ToolUse {
            id: text(&body["tool_use_id"]),
            name,
            input: unwrapped(input),
            server,
            response: unwrapped(response),
        })
    }
}

/// Another agent's event before a call is an error, since silence would let the call run unguarded.
fn moment(agent: Agent, name: &str) -> Result<Option<Moment>, Error> {
    let of = |agent: Agent| match agent {
        Agent::Cursor if CURSOR_GATES.contains(&name) => Some(Moment::BeforeTool),
        Agent::Cursor => agent.moment(name).or(Agent::Claude.moment(name)),
        _ => agent.moment(name),
    };
    let guards = |other: &Agent| of(*other) == Some(Moment::BeforeTool);
    match (of(agent), Agent::ALL.into_iter().find(guards)) {
        (None, Some(other)) => Err(unreadable(format!(
            "{name} is an event of {}, whose hook is `clinch hook {other}`",
            other.title()
        ))),
        (moment, _) => Ok(moment),
    }
}

pub(super) fn unreadable(cause: impl fmt::Display) -> Error {
    let cause = format!("the hook's event cannot be read: {cause}");
    Error::new(ErrorKind::InvalidInput, cause)
}

/// JavaScript writes half of a surrogate pair where it has cut a text short, and Rust refuses that.
fn without_half_pairs(json: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.";
        Regex::new(pattern).expect("the pattern is valid")
    });
    ESCAPE.replace_all(json, |found: &Captures| match found.get(1) {
        Some(_) => br"\ufffd".to_vec(),
        None => found[0].to_vec(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_pairs_are_replaced() {
        let mended = without_half_pairs(br#""\ud83d\ude00 \ud83d \\ud83d \ude00""#);
        let text: String = serde_json::from_slice(&mended).unwrap();
        assert_eq!(text, "😀 \u{fffd} \\ud83d \u{fffd}");
    }

    #[test]
    fn a_damaged_event_is_an_error_or_has_a_body() {
        let whole = br#"{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/w",
            "tool_name":"mcp__a__b","tool_input":{"x":["\ud83d",1]},"mcp_context":{}}"#;
        let mut rng = fastrand::Rng::with_seed(17);
        for _ in 0..2000 {
            let mut bytes = whole.to_vec();
            let at = rng.usize(..bytes.len());
            match rng.u8(..3) {
                0 => bytes.truncate(at),
                1 => drop(bytes.remove(at)),
                _ => bytes[at] = rng.u8(b' '..=b'~'),
            }
            if let Ok(event) = Event::parse(rng.choice(Agent::ALL).unwrap(), &bytes) {
                assert!(event.body().unwrap().is_object());
                assert!(event.workspace().is_absolute());
                drop(event.tool_use());
            }
        }
    }
}
