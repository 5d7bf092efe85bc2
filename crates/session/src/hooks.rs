//! Runs a hook in each plugin in turn, and combines the results as Cline does.

use std::sync::atomic::{AtomicU64, Ordering};

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::protocol::{Hook, Request};
use clinch_host::{Plugin, guards};
use serde_json::{Map, Value};

use super::Session;

/// A run's messages at one time.
pub struct History {
    version: u64,
    messages: Value,
}

impl History {
    pub fn new(messages: Value) -> Self {
        static VERSIONS: AtomicU64 = AtomicU64::new(0);
        let version = VERSIONS.fetch_add(1, Ordering::Relaxed);
        Self { version, messages }
    }
}

#[derive(Default)]
pub(super) struct ChainResult<'a> {
    pub result: Map<String, Value>,
    /// The plugin that ended the chain with `stop` or `skip`.
    pub ended_by: Option<&'a Plugin>,
}

impl Session {
    /// Passes `payload` through every plugin that has the hook, and returns their combined result:
    /// an object, empty if none had anything to say. Payloads and results have Cline's shapes.
    /// Dates are given as milliseconds or ISO strings, and errors as `{name, message}`.
    ///
    /// A `beforeTool` hook that fails is an error, so that a broken guard lets nothing through,
    /// unless the user has set that plugin's guard to fail open. Any other is a warning, and the chain goes on.
    pub async fn run_hook(&self, hook: Hook, payload: Value) -> Result<Value, Error> {
        Ok(self.chain(hook, payload).await?.result.into())
    }

    /// Runs `onEvent` in an agent's run. A plugin is sent each history once, however many events have it.
    pub async fn raise_event(&self, payload: &Value, history: &History, is_new: bool) {
        let name = Hook::OnEvent.name();
        for plugin in self.plugins().iter().filter(|plugin| plugin.has_hook(name)) {
            let send = |is_sent: bool| {
                let request = Request::Event {
                    payload,
                    version: history.version,
                    history: is_sent.then_some(&history.messages),
                };
                plugin.worker.call::<bool>(Phase::Hook(name), request)
            };
            let outcome = match send(is_new).await {
                Ok(false) => send(true).await,
                outcome => outcome,
            };
            if let Err(error) = outcome {
                self.warn(error);
            }
        }
    }

    pub fn has_hook(&self, hook: Hook) -> bool {
        self.plugins()
            .iter()
            .any(|plugin| plugin.has_hook(hook.name()))
    }

    pub(super) async fn chain(
        &self,
        hook: Hook,
        mut payload: Value,
    ) -> Result<ChainResult<'_>, Error> {
        let name = hook.name();
        let mut combined = Map::new();
        for plugin in self.plugins().iter().filter(|plugin| plugin.has_hook(name)) {
            let request = Request::Hook {
                name,
                payload: &payload,
            };
            let identity = plugin.worker.identity();
            let result = match plugin.worker.call(Phase::Hook(name), request).await {
                Ok(Value::Object(result)) => result,
                Ok(_) => continue,
                Err(error) if hook == Hook::BeforeTool && !identity.limits.fails_open() => {
                    return Err(guards::refusal(identity, error));
                }

                Err(error) => {
                    self.warn(error);
                    continue;
                }
            };
            let says = |key| result.get(key).is_some_and(is_truthy);
            if says("stop") || hook == Hook::BeforeTool && says("skip") {
                return Ok(ChainResult {
                    result,
                    ended_by: Some(plugin),
                });
            }
            for (key, value) in result {
                combine(hook, &mut combined, &mut payload, key, value);
            }
        }
        Ok(ChainResult {
            result: combined,
            ended_by: None,
        })
    }
}

/// Adds one field of a plugin's result to the combined one, and to what the next plugin sees.
fn combine(
    hook: Hook,
    combined: &mut Map<String, Value>,
    payload: &mut Value,
    key: String,
    mut value: Value,
) {
    match (hook, key.as_str()) {
        (Hook::BeforeRun, "appendContext") => {
            let texts = [combined.get(&key), Some(&value)].into_iter();
            let texts = texts.filter_map(|text| text?.as_str()).map(str::trim);
            let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
            if texts.is_empty() {
                return;
            }
            value = texts.join("\n\n").into();
        }
        (Hook::BeforeModel, "messages" | "tools") if value.is_array() => {
            set(payload.get_mut("request"), &key, value.clone());
        }
        (Hook::BeforeModel, "options") if value.is_object() => {
            let options = merge_options(&payload["request"]["options"], &value);
            set(payload.get_mut("request"), &key, options);
            value = merge_options(combined.get(&key).unwrap_or(&Value::Null), &value);
        }
        (Hook::BeforeTool, "input") => set(Some(payload), &key, value.clone()),
        // A later hook cannot take back what an earlier one has demanded.
        (Hook::BeforeTool, "policy") => {
            let earlier = combined.get(&key).and_then(Value::as_object);
            for (field, demand) in earlier
                .into_iter()
                .flatten()
                .filter(|(_, it)| **it == false)
            {
                if !value.is_object() {
                    value = Map::new().into();
                }
                value[field] = demand.clone();
            }
        }
        (Hook::AfterTool, "result") if value.is_object() => set(Some(payload), &key, value.clone()),
        (Hook::BeforeModel, "messages" | "tools" | "options") | (Hook::AfterTool, "result") => {
            return;
        }
        _ => {}
    }
    combined.insert(key, value);
}

fn set(target: Option<&mut Value>, key: &str, value: Value) {
    if let Some(Value::Object(fields)) = target {
        fields.insert(key.to_owned(), value);
    }
}

/// The merge is shallow, but for `metadata`, which is merged one level deeper.
fn merge_options(base: &Value, changes: &Value) -> Value {
    let merge = |base: &Value, changes: &Value| -> Map<_, _> {
        [base, changes]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(Map::clone)
            .collect()
    };
    let mut merged = merge(base, changes);
    if base["metadata"].is_object() && changes["metadata"].is_object() {
        merged["metadata"] = merge(&base["metadata"], &changes["metadata"]).into();
    }
    merged.into()
}

pub(super) fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(_) | Value::Object(_) => true,
    }
}
