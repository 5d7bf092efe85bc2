//! Which line of the plugin made an access. It is known only in a check, since Deno must then take
//! a stack trace before each op.

use std::sync::{Mutex, OnceLock};

use clinch_base::protocol::Location;

use super::sources::Sources;
use super::{checker, stack_trace};

static SOURCES: OnceLock<Sources> = OnceLock::new();
static LAST_STACK: Mutex<String> = Mutex::new(String::new());

pub fn are_wanted() -> bool {
    checker::get().is_some_and(|checker| checker.reports_attempts())
}

pub fn watch(sources: &Sources) {
    if are_wanted() {
        let _ = SOURCES.set(sources.clone());
    }
}

/// Notes the stack of the access that is about to be judged.
pub fn note(stack: impl FnOnce() -> String) {
    if SOURCES.get().is_some() {
        *LAST_STACK.lock().unwrap() = stack();
    }
}

pub fn last() -> Option<Location> {
    let sources = SOURCES.get()?;
    // Quoting the line is an access too, and must not find the lock taken.
    let stack = LAST_STACK.lock().unwrap().clone();
    stack_trace::locate(&stack, sources)
}
