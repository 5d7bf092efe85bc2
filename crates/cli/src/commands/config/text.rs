//! The wording that the parts of `clinch config` share.

use crate::output::terminal;

/// Formats a heading with indented lines, or returns `None` if there are no lines.
pub fn section(heading: &str, lines: impl Iterator<Item = String>) -> Option<String> {
    let body: String = lines
        .map(|line| format!("\n  {}", terminal::line(&line)))
        .collect();
    (!body.is_empty()).then(|| format!("{}:{body}", terminal::line(heading)))
}

pub fn state(is_enabled: bool) -> &'static str {
    if is_enabled { "enabled" } else { "disabled" }
}
