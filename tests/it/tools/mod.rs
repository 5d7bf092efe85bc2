//! The built-in tools, through `clinch call`.

mod differential;
mod editing;
mod reading;
mod running;

use serde_json::Value;

use crate::support::{Run, Sandbox};

/// An approved call.
fn attempt(sandbox: &Sandbox, tool: &str, input: Value) -> Run {
    sandbox.clinch(&["call", tool, &input.to_string(), "--yes"])
}

#[track_caller]
fn call(sandbox: &Sandbox, tool: &str, input: Value) -> Value {
    attempt(sandbox, tool, input).success().json()
}

/// The `error` of an item that failed.
#[track_caller]
fn failure(item: &Value) -> &str {
    assert_eq!(item["success"], false, "{item}");
    item["error"].as_str().unwrap()
}

/// The `result` of an item that did not.
#[track_caller]
fn result(item: &Value) -> &str {
    assert_eq!(item["success"], true, "{item}");
    item["result"].as_str().unwrap()
}
