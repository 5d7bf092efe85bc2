//! Runs the items of a call that takes several, such as the files of `read_files`.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::input::ensure;

/// The time limit for each item of a batch.
pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_BATCH: usize = 256;
/// How many of a batch's items are worked on at once.
const CONCURRENCY: usize = 8;

pub fn check_batch<T>(items: &[T]) -> Result<(), String> {
    let cause = format!("a call takes at most {MAX_BATCH} items; split it");
    ensure(items.len() <= MAX_BATCH, &cause)
}

/// Runs a batch's items, several at a time, and returns their outcomes in order.
pub async fn run_batch(items: Vec<impl Future<Output = Value>>) -> Value {
    Value::Array(stream::iter(items).buffered(CONCURRENCY).collect().await)
}

/// Puts the result of one item in the shape that Cline uses.
pub fn outcome(query: &str, result: Result<impl Into<Value>, String>) -> Value {
    match result {
        Ok(result) => {
            let mut outcome = json!({ "query": query, "result": null, "success": true });
            // `json!` would copy it.
            outcome["result"] = result.into();
            outcome
        }
        Err(error) => json!({ "query": query, "result": "", "error": error, "success": false }),
    }
}

pub async fn with_timeout<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let late = |_| Err(format!("timed out after {}ms", limit.as_millis()));
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}
