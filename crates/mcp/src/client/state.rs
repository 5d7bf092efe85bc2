//! The state that a transport shares with its connection.
//!
//! Every message passes through here on its way to rmcp, whose types drop fields that they do not
//! know, and whose handlers may run after the result that they should precede.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use clinch_base::bom;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tokio::sync::oneshot;

use super::fault::Fault;
use super::secrets::Secrets;
use super::{ClientContext, OnProgress};
use crate::Server;

const KEPT_BYTES: usize = 32 << 10;
const SHOWN_LINES: usize = 20;
const SHOWN_LINE_CHARS: usize = 400;

pub struct ConnectionState {
    /// The server's entry with its variables unexpanded, which is safe to show.
    pub server: Arc<Server>,
    pub context: ClientContext,
    pub secrets: Secrets,
    /// Whether a stored login is left unused.
    pub is_anonymous: bool,
    /// Whether the server keeps a Streamable HTTP session, which it may forget without notice.
    pub has_session_id: AtomicBool,
    /// The requests that await an answer, by id.
    waiters: Mutex<HashMap<String, Waiter>>,
    list_changes: AtomicU64,
    output: Mutex<VecDeque<u8>>,
    ending: OnceLock<Fault>,
}

pub struct Waiter {
    pub result: oneshot::Sender<Result<Value, Fault>>,
    pub progress_token: String,
    pub on_progress: Option<OnProgress>,
}

/// The bodies stay unparsed, so that one which is nested too deeply fails its request alone.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "jsonrpc")]
    _version: String,
    id: Option<Value>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
}

impl ConnectionState {
    pub fn new(server: &Arc<Server>, context: &ClientContext) -> Arc<Self> {
        Self::with(server, context, false)
    }

    pub fn anonymous(server: &Arc<Server>, context: &ClientContext) -> Arc<Self> {
        Self::with(server, context, true)
    }

    /// Makes a fresh state for another attempt at the same server.
    pub fn for_retry(&self) -> Arc<Self> {
        Self::with(&self.server, &self.context, self.is_anonymous)
    }

    fn with(server: &Arc<Server>, context: &ClientContext, is_anonymous: bool) -> Arc<Self> {
        Arc::new(Self {
            is_anonymous,
            server: server.clone(),
            context: context.clone(),
            secrets: Secrets::of(server),
            has_session_id: AtomicBool::default(),
            waiters: Mutex::default(),
            list_changes: AtomicU64::default(),
            output: Mutex::default(),
            ending: OnceLock::new(),
        })
    }

    pub fn expect(&self, id: String, waiter: Waiter) {
        self.waiters.lock().unwrap().insert(id, waiter);
    }

    pub fn forget(&self, id: &str) -> Option<Waiter> {
        self.waiters.lock().unwrap().remove(id)
    }

    /// Delivers a result, progress or a change of tools, and returns the text for rmcp to parse.
    pub fn receive<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = well_formed(bom::strip(text));
        if let Ok(envelope) = serde_json::from_str(&text) {
            self.deliver(envelope);
        }
        text
    }

    fn deliver(&self, envelope: Envelope) -> Option<()> {
        match envelope.method.as_deref() {
            None => {
                let result = serde_json::from_str(envelope.result?.get()).map_err(|error| {
                    Fault::Protocol(format!("its result cannot be read: {error}"))
                });
                let _ = self.forget(&key(envelope.id?))?.result.send(result);
            }
            Some("notifications/progress") => {
                let mut progress: Map<_, _> = serde_json::from_str(envelope.params?.get()).ok()?;
                let token = key(progress.shift_remove("progressToken")?);
                let on_progress = (self.waiters.lock().unwrap().values())
                    .find(|waiter| waiter.progress_token == token)?
                    .on_progress
                    .clone()?;
                on_progress(progress.into());
            }
            Some("notifications/tools/list_changed") => {
                self.list_changes.fetch_add(1, Ordering::Relaxed);
                (self.context.on_tools_changed)();
            }
            Some(_) => {}
        }
        Some(())
    }

    pub fn list_changes(&self) -> u64 {
        self.list_changes.load(Ordering::Relaxed)
    }

    /// Keeps the end of what a server prints.
    pub fn log(&self, bytes: &[u8]) {
        let mut output = self.output.lock().unwrap();
        output.extend(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        let excess = output.len().saturating_sub(KEPT_BYTES);
        output.drain(..excess);
    }

    pub fn last_output(&self) -> String {
        let mut output = self.output.lock().unwrap();
        // A line that has lost its start may hold half a secret.
        let cut_lines = usize::from(output.len() == KEPT_BYTES);
        let text = String::from_utf8_lossy(output.make_contiguous());
        let text = self.secrets.mask(&text);
        let lines: Vec<_> = (text.trim_end().lines().skip(cut_lines))
            .map(|line| format!("{line:.SHOWN_LINE_CHARS$}"))
            .collect();
        lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
    }

    /// Marks the connection as unusable. Only the first reason is kept.
    pub fn end(&self, fault: Fault) {
        let _ = self.ending.set(fault);
    }

    pub fn ending(&self) -> Option<Fault> {
        self.ending.get().cloned()
    }
}

/// Turns an id into text, since some servers return a numeric id as a string.
fn key(id: Value) -> String {
    match id {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Replaces half a surrogate pair, which JavaScript leaves when it cuts a text, and serde refuses.
fn well_formed(json: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)";
        Regex::new(pattern).unwrap()
    });
    if !json.contains("\\ud") && !json.contains("\\uD") {
        return json.into();
    }
    ESCAPES.replace_all(json, |found: &Captures| match found.get(1) {
        Some(_) => "\u{fffd}".to_owned(),
        None => found[0].to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_string_of_javascript_can_be_read() {
        let mut rng = fastrand::Rng::with_seed(6);
        let pieces: [(&str, &[u16]); 5] = [
            (r"\ud83d", &[0xd83d]),
            (r"\uDE00", &[0xde00]),
            (r"\\", &[0x5c]),
            (r"\u00e9", &[0xe9]),
            ("ud83d", &[0x75, 0x64, 0x38, 0x33, 0x64]),
        ];
        for _ in 0..500 {
            let (escapes, units): (String, Vec<_>) = (0..rng.usize(..8))
                .map(|_| rng.choice(pieces).unwrap())
                .unzip();
            let read: String =
                serde_json::from_str(&well_formed(&format!("\"{escapes}\""))).unwrap();
            assert_eq!(read, String::from_utf16_lossy(&units.concat()));
        }
    }
}
