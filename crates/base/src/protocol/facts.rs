//! A worker reports these facts about a plugin that is being validated. They come from
//! `crates/worker/src/survey` and `runtime-js/host/examine.ts`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Location;
use super::code::Code;
use super::trial::Read;

/// What the source shows. It is gathered before the plugin has run, and so can be believed.
#[derive(Default, Deserialize, Serialize)]
pub struct Survey {
    /// The entry is first.
    pub files: Vec<SourceFile>,
    pub imports: Vec<Import>,
    pub findings: Vec<Finding>,
}

#[derive(Default, Deserialize, Serialize)]
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
    pub marks: Vec<Mark>,
    /// The offset of its main export.
    pub export: Option<usize>,
    pub vocabulary: Vocabulary,
}

/// The words of a file, as far as they can be told without following values.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Vocabulary {
    pub literals: Vec<Literal>,
    /// The names that it uses and does not declare, with the offset of the first use.
    pub free_names: BTreeMap<String, usize>,
    /// The properties that it reads with another in reserve, as in `a.x ?? a.y`.
    pub alternatives: BTreeSet<String>,
    /// Those whose presence it tests, or that it has a default for.
    pub tested: BTreeSet<String>,
}

/// A short string, or the source of a regular expression.
#[derive(Deserialize, Serialize)]
pub struct Literal {
    pub text: String,
    pub is_pattern: bool,
    /// Whether it is a pattern whose `test` goes on from where the last one ended.
    pub is_stateful: bool,
    pub offset: usize,
}

/// A property of an object, or a string in a property's list.
#[derive(Deserialize, Serialize)]
pub struct Mark {
    pub key: String,
    /// If it is a plain string.
    pub value: Option<String>,
    pub span: Range<usize>,
    pub object: Range<usize>,
    /// What it returns, if it is a function.
    pub returns: Vec<Return>,
}

#[derive(Deserialize, Serialize)]
pub struct Return {
    pub offset: usize,
    /// As much of it as is written out. The rest is [`UNKNOWN`](super::hook_result::UNKNOWN).
    pub value: Value,
}

#[derive(Deserialize, Serialize)]
pub struct Import {
    pub specifier: String,
    pub target: Target,
    pub location: Location,
    /// It is sure to run while the plugin loads.
    pub is_certain: bool,
}

#[derive(Deserialize, Serialize)]
pub enum Target {
    Host,
    File(PathBuf),
    Missing(String),
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Finding {
    pub code: Code,
    pub message: String,
    pub help: String,
    /// If set, the finding is a warning even if its code is an error, since the plugin may load.
    #[serde(default)]
    pub is_mild: bool,
    /// If set, the plugin has the fault only there.
    pub only_in: Option<ClineRuntime>,
    pub location: Option<Location>,
    /// Without a location: the property that is at fault, and its text.
    pub key: Option<String>,
    pub value: Option<String>,
}

/// The two ways in which Cline is released, which run plugins on different engines.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ClineRuntime {
    /// On Bun.
    Cli,
    /// On Node.
    Sdk,
}

impl Finding {
    pub fn new(code: Code, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            help: help.into(),
            is_mild: false,
            only_in: None,
            location: None,
            key: None,
            value: None,
        }
    }

    pub fn mild(self) -> Self {
        Self {
            is_mild: true,
            ..self
        }
    }
}

/// The `typeof` of each of an object's fields.
pub type Kinds = BTreeMap<String, String>;

#[derive(Deserialize)]
pub struct Imported {
    pub findings: Vec<Finding>,
    /// Absent if what it exports is not even an object.
    pub plugin: Option<Exported>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exported {
    pub name: String,
    pub capabilities: Vec<String>,
    pub fields: Kinds,
    pub hooks: Kinds,
    /// The hooks are inherited, as a class's methods are, so Cline would not find them.
    pub hooks_are_hidden: bool,
    pub is_disabled: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetupReport {
    pub is_late: bool,
    /// The survey's free names that are no globals either.
    pub unbound: Vec<String>,
    pub registrations: Vec<Registration>,
}

/// What the plugin did once `setup` had ended.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rest {
    pub late: Vec<Registration>,
    /// The fields of `setup`'s context that it has read and not found.
    pub context_reads: Vec<Read>,
}

#[derive(Deserialize)]
pub struct Registration {
    pub method: ApiMethod,
    #[serde(default)]
    pub value: Value,
    pub fields: Kinds,
    pub location: Option<Location>,
    pub flaw: Option<Flaw>,
}

impl Registration {
    /// The field that names it, and the name.
    pub fn name(&self) -> (&'static str, &str) {
        let key = match self.method {
            ApiMethod::RegisterRule => "id",
            _ => "name",
        };
        (key, self.value[key].as_str().unwrap_or_default())
    }

    /// The field of a tool that holds its schema under another library's name.
    pub fn misnamed_schema(&self) -> Option<&'static str> {
        let others = [
            "parameters",
            "input_schema",
            "schema",
            "params",
            "args",
            "arguments",
            "input",
            "inputs",
        ];
        let has = |key: &&str| self.fields.get(*key).is_some_and(|kind| kind == "object");
        others
            .into_iter()
            .find(has)
            .filter(|_| !self.fields.contains_key("inputSchema"))
    }
}

/// A method of the API that `setup` is given.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ApiMethod {
    RegisterTool,
    RegisterCommand,
    RegisterRule,
    RegisterMessageBuilder,
    RegisterProvider,
    RegisterAutomationEventType,
    RegisterMcpServer,
}

impl fmt::Display for ApiMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why Cline would get no JSON Schema out of a tool's `inputSchema`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Flaw {
    /// The schema was made with a library other than classic zod 4.
    Library,
    /// It did not pass through `createTool`.
    Unwrapped,
    /// JSON Schema cannot describe its output.
    Unrepresentable,
}

/// The `a` of `a/b`, and the `@a/b` of `@a/b/c`.
pub fn package_name(specifier: &str) -> &str {
    let slashes = usize::from(specifier.starts_with('@'));
    specifier
        .match_indices('/')
        .nth(slashes)
        .map_or(specifier, |(end, _)| &specifier[..end])
}
