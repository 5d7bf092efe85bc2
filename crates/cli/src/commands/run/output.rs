//! Shows a run: the model's words on standard output and the rest on standard error, or all as JSON.

use std::mem::take;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use clinch_base::Error;
use serde_json::{Value, json};

use crate::output::format::truncated;
use crate::output::terminal;
use crate::output::terminal::{line, lines};

/// The length limit for a tool's input or error on standard error.
const SUMMARY_CHARS: usize = 200;

pub struct Output {
    is_json: bool,
    text: Mutex<Text>,
    /// Whether the last event said that the run did not complete.
    has_told_failure: AtomicBool,
}

#[derive(Default)]
struct Text {
    /// The end of the text so far, held back because the next piece may turn it into something that
    /// has to be escaped.
    held: String,
    is_mid_line: bool,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        Self {
            is_json,
            text: Mutex::default(),
            has_told_failure: AtomicBool::new(false),
        }
    }

    /// Returns whether standard output is still being read.
    pub fn show(&self, event: &Value) -> bool {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let kind = text(&event["type"]);
        let is_failure = kind == "run-failed" || event["result"]["status"] == "aborted";
        self.has_told_failure.store(is_failure, Ordering::Relaxed);
        if self.is_json {
            return terminal::write(&(terminal::json_line(event) + "\n"));
        }
        let tool = || text(&event["toolCall"]["toolName"]);
        let note = match kind.as_str() {
            "assistant-text-delta" => return self.write(&text(&event["text"])),
            "command-reply" => return self.write(&text(&event["text"])) && self.end_line(),
            "assistant-message" => return self.end_line(),
            "tool-started" => format!(
                "> {} {}",
                tool(),
                summary(&event["toolCall"]["input"].to_string())
            ),
            "tool-finished" if event["message"]["content"][0]["isError"] == true => {
                let error = text(&event["message"]["content"][0]["output"]["error"]);
                format!("  {} failed: {}", tool(), summary(&error))
            }
            "status-notice" => match event["metadata"]["providerError"].as_str() {
                Some(error) => format!("note: {} ({})", text(&event["message"]), summary(error)),
                None => format!("note: {}", text(&event["message"])),
            },
            "run-finished" if event["result"]["usage"]["inputTokens"] != 0 => {
                usage(&event["result"]["usage"])
            }
            "turn-started" | "assistant-reasoning-delta"
                if !self.text.lock().unwrap().is_mid_line =>
            {
                terminal::show_status("Waiting for the model...");
                return true;
            }
            _ => return true,
        };
        let is_read = self.end_line();
        terminal::eprint(&line(&note));
        is_read
    }

    /// Prints a failure event if none was printed, so that the last line of JSON always says how
    /// the run ended.
    pub fn fail(&self, error: &Error) {
        if self.is_json && !self.has_told_failure.load(Ordering::Relaxed) {
            let error = json!({ "name": "Error", "message": error.to_string() });
            self.show(&json!({ "type": "run-failed", "error": error }));
        }
    }

    pub fn end_line(&self) -> bool {
        let Text { held, is_mid_line } = take(&mut *self.text.lock().unwrap());
        let ending = if is_mid_line || !held.is_empty() {
            "\n"
        } else {
            ""
        };
        terminal::write(&lines(&(held + ending)))
    }

    fn write(&self, piece: &str) -> bool {
        let mut text = self.text.lock().unwrap();
        let mut ready = take(&mut text.held) + piece;
        text.held = ready.split_off(ready.len() - terminal::undecided_end(&ready).len());
        if !ready.is_empty() {
            text.is_mid_line = !ready.ends_with('\n');
        }
        terminal::write(&lines(&ready))
    }
}

fn summary(text: &str) -> String {
    truncated(text, SUMMARY_CHARS).into_owned()
}

fn usage(usage: &Value) -> String {
    let count = |name: &str| usage[name].as_u64().unwrap_or_default();
    let written = count("outputTokens").saturating_add(count("reasoningTokenCount"));
    let cost = usage["totalCost"].as_f64().filter(|cost| *cost > 0.0);
    let cost = cost.map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
    format!("{} tokens in, {written} out{cost}", count("inputTokens"))
}
