//! A tool that a plugin has registered.

use std::sync::OnceLock;
use std::time::Duration;

use jsonschema::Validator;
use serde_json::Value;

use super::input;
use crate::protocol::ToolDescriptor;

/// A tool, as a model would be told of it.
#[derive(Debug)]
pub struct Tool {
    definition: Value,
    parses_input: bool,
    validator: OnceLock<Option<Validator>>,
}

impl Tool {
    pub(super) fn new(descriptor: ToolDescriptor) -> Self {
        Self {
            definition: descriptor.definition.into(),
            parses_input: descriptor.parses_input,
            validator: OnceLock::new(),
        }
    }

    /// The name to call it by.
    pub fn name(&self) -> &str {
        self.definition["name"].as_str().unwrap_or_default()
    }

    /// Empty if the plugin gave none.
    pub fn description(&self) -> &str {
        self.definition["description"].as_str().unwrap_or_default()
    }

    /// JSON Schema, whichever library the plugin wrote it with.
    pub fn input_schema(&self) -> &Value {
        &self.definition["inputSchema"]
    }

    /// Every field that is not a function.
    pub(crate) fn definition(&self) -> &Value {
        &self.definition
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        let milliseconds = self.definition["timeoutMs"]
            .as_f64()
            .filter(|limit| *limit >= 1.0)?;
        Some(Duration::from_millis(
            milliseconds.min(i32::MAX.into()) as u64
        ))
    }

    /// What is wrong with the input, going by the JSON Schema alone.
    pub(crate) fn issues(&self, input: &Value) -> Option<String> {
        input::issues(self.validator(drop)?, input)
    }

    /// `None` if the worker checks the input, or if the schema is faulty, which `warn` hears once.
    pub(super) fn validator(&self, warn: impl FnOnce(String)) -> Option<&Validator> {
        let build = || input::validator(self.input_schema()).map_err(warn).ok();
        (!self.parses_input).then(|| self.validator.get_or_init(build).as_ref())?
    }
}
