//! Small pieces of wording and of JSON that several commands share.

use std::borrow::Cow;
use std::env;
use std::path::Path;

use clinch_base::Error;
use clinch_base::error::Phase;
use serde_json::Value;

use super::remote;

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn mib(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

pub fn truncated(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// Shows a path relative to the current folder, if it is inside that.
pub fn from_here(path: &Path) -> String {
    let here = remote::console().map(|it| it.terminal.folder.clone());
    let inside = path.strip_prefix(here.unwrap_or_else(|| env::current_dir().unwrap_or_default()));
    inside.unwrap_or(path).display().to_string()
}

/// Returns Cline's word for the phase in which a plugin failed to start.
pub fn failed_phase(error: &Error) -> &'static str {
    match error.phase() {
        Some(Phase::Setup) => "setup",
        _ => "load",
    }
}

pub fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
