//! A tool, whoever provides it.

use std::iter::once;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clinch_base::json::Text;
use clinch_host::{Plugin, Worker};
use clinch_tools::BuiltIn;
use serde_json::{Map, Value};

use super::input::{self, Validator};
use super::remote_tool::Remote;

/// A tool, as a model would be told of it. Cloning it is cheap.
#[derive(Clone)]
pub struct Tool(Arc<Details>);

struct Details {
    definition: Arc<Value>,
    /// A plugin's own limit for it.
    timeout: Option<Duration>,
    source: ToolSource,
    /// Whether its source checks the input, so that the session need not.
    parses_input: bool,
    validator: OnceLock<Option<Validator>>,
}

pub enum ToolSource {
    Plugin(Arc<Worker>),
    BuiltIn(BuiltIn),
    Server(Remote),
    /// One of Cline's tools that a test takes through the hooks, and that nothing runs.
    StandIn,
}

impl Tool {
    pub fn all_of(plugin: &Plugin) -> impl Iterator<Item = Self> {
        plugin.contributions.tools.iter().map(|tool| {
            Self(Arc::new(Details {
                definition: tool.definition.clone(),
                timeout: tool.timeout(),
                source: ToolSource::Plugin(plugin.worker.clone()),
                parses_input: tool.parses_input,
                validator: OnceLock::new(),
            }))
        })
    }

    pub fn new(definition: Map<String, Value>, source: ToolSource) -> Self {
        Self(Arc::new(Details {
            definition: Arc::new(definition.into()),
            timeout: None,
            parses_input: !matches!(source, ToolSource::StandIn),
            source,
            validator: OnceLock::new(),
        }))
    }

    /// The name to call it by.
    pub fn name(&self) -> &str {
        self.definition()["name"].as_str().unwrap_or_default()
    }

    /// Empty if the plugin gave none.
    pub fn description(&self) -> &str {
        self.definition()["description"]
            .as_str()
            .unwrap_or_default()
    }

    /// JSON Schema, whichever library the plugin wrote it with.
    pub fn input_schema(&self) -> &Value {
        &self.definition()["inputSchema"]
    }

    /// Every field that is not a function.
    pub fn definition(&self) -> &Value {
        &self.0.definition
    }

    pub fn source(&self) -> &ToolSource {
        &self.0.source
    }

    /// Whether that is its name, or an alias of it.
    pub(super) fn answers_to(&self, name: &str) -> bool {
        match self.source() {
            ToolSource::BuiltIn(tool) => BuiltIn::named(name) == Some(*tool),
            _ => self.name() == name,
        }
    }

    /// Its own name, and those of the tools whose policies bind it too.
    pub(super) fn binding_names(&self) -> impl Iterator<Item = &str> {
        let dependencies = self.definition()["policyDependencies"].as_array();
        once(self.name()).chain(dependencies.into_iter().flatten().filter_map(Value::as_str))
    }

    pub(super) fn depends_on(&self, name: &str) -> bool {
        self.binding_names().skip(1).any(|other| other == name)
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        self.0.timeout
    }

    /// What is wrong with the input, going by the JSON Schema alone.
    pub fn issues(&self, input: &Text) -> Option<String> {
        input::issues(self.validator(drop)?, input)
    }

    /// `None` if its source checks the input, or if the schema is faulty, which `warn` hears once.
    pub(super) fn validator(&self, warn: impl FnOnce(String)) -> Option<&Validator> {
        let build = || input::validator(self.input_schema()).map_err(warn).ok();
        (!self.0.parses_input).then(|| self.0.validator.get_or_init(build).as_ref())?
    }
}
