//! Mends a tool's input and checks it against a plain JSON Schema, all without parsing it whole.

mod check;
mod defaults;
mod instance;
mod repair;

use std::cell::Cell;
use std::io;

use clinch_base::json::Text;
use serde::Serialize;

pub use self::check::{Validator, issues, validator, warm_up};
pub use self::defaults::with_required_defaults;
pub use self::repair::repaired;

/// What `edited` writes, if that sets `has_changed`. Most input needs no change, and is not copied.
fn rewritten(edited: &impl Serialize, has_changed: &Cell<bool>) -> Option<Text> {
    serde_json::to_writer(io::sink(), edited).ok()?;
    let json = has_changed.get().then(|| serde_json::to_vec(edited))?;
    // This refuses what the change has nested too deeply.
    serde_json::from_slice(&json.ok()?).ok()
}
