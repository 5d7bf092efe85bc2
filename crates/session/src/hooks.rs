//! Runs a hook in each plugin in turn, and combines the results as Cline does.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

use clinch_base::error::Phase;
use clinch_base::json::{Kind, Text, Tree};
use clinch_base::protocol::{Hook, Request, hook_result};
use clinch_base::{Error, ErrorKind, text};
use clinch_host::{History, HookEvent, Plugin, guards};
use clinch_store::plugin_package::is_package;
use serde_json::{Map, Value};

use super::Session;

const MAX_WARNINGS: usize = 100;

#[derive(Default)]
pub(super) struct ChainResult<'a> {
    pub result: Map<String, Value>,
    /// What a hook has put in place of a tool's input or result. It may be large, so it is kept
    /// apart from the other fields, as text.
    pub replacement: Option<Text>,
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
        let mut chain = self.chain(hook, payload.into(), None).await?;
        if let Some((key, text)) = replaced_field(hook).zip(chain.replacement) {
            chain.result.insert(key.to_owned(), text.to_value());
        }
        Ok(chain.result.into())
    }

    /// Sends an event to each `onEvent` hook, and waits for none.
    pub fn raise_event(&self, payload: Tree, history: Option<History>) {
        let event = HookEvent::new(payload, history);
        for plugin in self.plugins_with(Hook::OnEvent) {
            plugin.worker.observe(&event);
        }
    }

    pub fn has_hook(&self, hook: Hook) -> bool {
        self.plugins_with(hook).next().is_some()
    }

    fn plugins_with(&self, hook: Hook) -> impl Iterator<Item = &Plugin> {
        (self.enabled_plugins()).filter(move |plugin| plugin.has_hook(hook.name()))
    }

    /// Only a package is given `claude_call`, so a module's payload stays as it is in Cline.
    pub(super) async fn chain(
        &self,
        hook: Hook,
        mut payload: Tree,
        claude_call: Option<&Text>,
    ) -> Result<ChainResult<'_>, Error> {
        let name = hook.name();
        let mut combined = ChainResult::default();
        for plugin in Vec::from_iter(self.plugins_with(hook)) {
            let identity = plugin.worker.identity();
            let extended = (claude_call.filter(|_| is_package(&identity.entry)))
                .map(|call| payload.clone().with("claudeCall", call.clone()));
            let request = Request::Hook {
                name,
                payload: extended.as_ref().unwrap_or(&payload),
            };
            let mut own = match plugin.worker.call(Phase::Hook(name), request).await {
                Ok(answer) => {
                    self.warn_if_ignored(plugin, hook, &answer);
                    ChainResult::of(hook, &answer)
                }
                Err(error) if hook == Hook::BeforeTool && !identity.limits.fails_open() => {
                    return Err(guards::refusal(identity, error));
                }
                Err(error) => {
                    self.warn(error);
                    continue;
                }
            };
            // A package answers even if one of its several guards has failed.
            if let Some(Value::String(cause)) = own.result.get("failure")
                && is_package(&identity.entry)
            {
                let origin = identity.origin(Phase::Hook(name));
                self.warn(Error::new(ErrorKind::Threw, cause.clone()).with_origin(origin));
                own.result.remove("failure");
            }
            if own.says("stop") || hook == Hook::BeforeTool && own.says("skip") {
                own.ended_by = Some(plugin);
                return Ok(own);
            }
            if let Some((key, text)) = replaced_field(hook).zip(own.replacement) {
                payload.set(key, text.clone());
                combined.replacement = Some(text);
            }
            for (key, value) in own.result {
                combine(hook, &mut combined.result, &mut payload, key, value);
            }
        }
        Ok(combined)
    }

    /// Each warning is given once by a process, since a hook answers alike at every call.
    fn warn_if_ignored(&self, plugin: &Plugin, hook: Hook, answer: &Text) {
        static GIVEN: Mutex<BTreeSet<(PathBuf, String)>> = Mutex::new(BTreeSet::new());
        let identity = plugin.worker.identity();
        for found in hook_result::ignored(hook, &hook_result::outline(answer.view())) {
            let message = text::line(&found.message);
            let is_new = {
                let mut given = GIVEN.lock().unwrap();
                given.len() < MAX_WARNINGS
                    && given.insert((identity.entry.clone(), message.clone()))
            };
            // A package's answer is of our own making.
            if is_new && !is_package(&identity.entry) {
                let warning = Error::new(ErrorKind::InvalidInput, message).with_help(found.help);
                self.warn(warning.about(&identity.label()));
            }
        }
    }
}

impl ChainResult<'_> {
    /// One plugin's answer. Anything but an object says nothing.
    fn of(hook: Hook, answer: &Text) -> Self {
        let mut this = Self::default();
        for (key, value) in answer.view().members() {
            if replaced_field(hook) != Some(&key) {
                this.result.insert(key.into_owned(), value.to_value());
            } else if hook == Hook::BeforeTool || value.kind() == Kind::Object {
                this.replacement = Some(value.into());
            }
        }
        this
    }

    pub fn says(&self, key: &str) -> bool {
        (self.result.get(key)).is_some_and(|value| Text::of(value).view().is_truthy())
    }
}

fn replaced_field(hook: Hook) -> Option<&'static str> {
    match hook {
        Hook::BeforeTool => Some("input"),
        Hook::AfterTool => Some("result"),
        _ => None,
    }
}

/// Adds one field of a plugin's result to the combined one, and to what the next plugin sees.
fn combine(
    hook: Hook,
    combined: &mut Map<String, Value>,
    payload: &mut Tree,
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
            set(payload.value_mut("request"), &key, value.clone());
        }
        (Hook::BeforeModel, "options") if value.is_object() => {
            let request = payload.value_mut("request");
            let before = request.as_deref().map_or(&Value::Null, |it| &it["options"]);
            let options = merge_options(before, &value);
            set(request, &key, options);
            value = merge_options(combined.get(&key).unwrap_or(&Value::Null), &value);
        }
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
        (Hook::BeforeModel, "messages" | "tools" | "options") => return,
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
