//! What is wrong with the plugin objects of a package, and with what they register.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clinch_base::error::likeliest;
use clinch_base::protocol::facts::{ApiMethod, Exported, Flaw, Registration, Survey};
use clinch_base::protocol::places::Place;
use clinch_base::protocol::{Hook, Location};
use clinch_base::text::command_name;
use clinch_mcp::registered::declaration;
use clinch_tools::BuiltIn;
use serde_json::Value;

use super::surface::{Offering, Surface};
use super::{Code, Diagnostic, schema};

/// Each method of the API, the capability that it needs, and whether Cline enforces that.
pub const CAPABILITIES: [(ApiMethod, &str, bool); 7] = [
    (ApiMethod::RegisterTool, "tools", false),
    (ApiMethod::RegisterCommand, "commands", false),
    (ApiMethod::RegisterMessageBuilder, "messageBuilders", false),
    (ApiMethod::RegisterProvider, "providers", false),
    (ApiMethod::RegisterRule, "rules", true),
    (
        ApiMethod::RegisterAutomationEventType,
        "automationEvents",
        true,
    ),
    (ApiMethod::RegisterMcpServer, "mcp", true),
];

/// What a package's entries have added so far.
#[derive(Default)]
pub struct Contributions {
    pub capabilities: BTreeMap<PathBuf, Vec<String>>,
    pub tools: BTreeMap<String, RegisteredTool>,
    pub surface: Surface,
}

pub struct RegisteredTool {
    pub schema: Value,
    pub location: Location,
}

/// Whether the hook or field `key`, which Cline will not call, is where the plugin refuses calls.
fn is_meant_as_guard(key: &str, plugin: &Exported, survey: &Survey) -> bool {
    let word = key.to_lowercase();
    let is_about_tools = word.contains("tool") && !word.contains("after") && !word.contains("post");
    let has_guard =
        !plugin.hooks_are_hidden && key != "beforeTool" && plugin.hooks.contains_key("beforeTool");
    let mut refusals = ["skip", "stop", "block", "deny"].into_iter();
    (is_about_tools || key == "hooks")
        && !has_guard
        && refusals.any(|key| survey.key(key, &survey.export()).is_some())
}

impl Contributions {
    /// Returns whether the offering is new.
    pub fn offer(&mut self, offering: Offering, place: &Location) -> bool {
        self.surface.insert(offering, place.clone()).is_none()
    }

    pub fn add_plugin(
        &mut self,
        entry: &Path,
        plugin: &Exported,
        survey: &Survey,
    ) -> Vec<Diagnostic> {
        self.capabilities
            .insert(entry.to_owned(), plugin.capabilities.clone());
        let mut found = Vec::new();
        let mut report = |code, key: &str, message: String, help: &str| {
            let place = survey.field(key, Some(&plugin.name));
            let is_guard = code == Code::UnknownHook && is_meant_as_guard(key, plugin, survey);
            let is_mild = !is_guard && code != Code::DuplicatePlugin;
            found.push(Diagnostic::new(code, place, message, help).warning_if(is_mild))
        };
        for hook in plugin.hooks.keys().filter(|it| Hook::named(it).is_some()) {
            self.offer(Offering::Hook(hook.clone()), &survey.field(hook, None));
        }
        let place = survey.field("name", Some(&plugin.name));
        if !self.offer(Offering::Plugin(plugin.name.clone()), &place) {
            report(
                Code::DuplicatePlugin,
                "name",
                format!(
                    "another plugin of the package is named {:?} too, and this one replaces it",
                    plugin.name
                ),
                "give it a name of its own",
            );
        }
        if plugin.is_disabled {
            report(
                Code::IgnoredField,
                "disabled",
                "Cline runs a plugin in spite of `disabled: true`".to_owned(),
                "take it out; users disable a plugin in their settings",
            );
        }
        if plugin.hooks_are_hidden {
            report(
                Code::UnknownHook,
                "hooks",
                "Cline does not find hooks that are methods of a class".to_owned(),
                "make `hooks` a plain object",
            );
        }
        let known = Hook::ALL.map(Hook::name);
        for (name, kind) in &plugin.hooks {
            let help = likeliest(name, known).map_or_else(
                || format!("the hooks are: {}", known.join(", ")),
                |other| format!("did you mean `{other}`?"),
            );
            match (Hook::named(name), kind.as_str()) {
                (None, "function") => report(
                    Code::UnknownHook,
                    name,
                    format!("there is no hook `{name}`, so it is never called"),
                    &help,
                ),
                (Some(_), kind) if kind != "function" => report(
                    Code::UnknownHook,
                    name,
                    format!("the hook `{name}` is not a function"),
                    "make it one",
                ),
                _ => {}
            }
        }
        for name in plugin.fields.keys() {
            if Hook::named(name).is_some() {
                report(
                    Code::UnknownHook,
                    name,
                    format!("`{name}` is outside `hooks`, so it is never called"),
                    "move it into `hooks`",
                );
            } else if let Some(meant) = ["hooks", "setup"].into_iter().find(|meant| {
                !plugin.fields.contains_key(*meant)
                    && strsim::osa_distance(&name.to_lowercase(), meant) <= 1
            }) {
                report(
                    Code::IgnoredField,
                    name,
                    format!("Cline reads no field `{name}`"),
                    &format!("did you mean `{meant}`?"),
                );
            }
        }
        found
    }

    pub fn add_registrations(
        &mut self,
        plugin: &Exported,
        all: &[Registration],
        survey: &Survey,
    ) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        for (method, capability, is_enforced) in CAPABILITIES {
            let is_undeclared = !plugin.capabilities.is_empty()
                && !plugin.capabilities.iter().any(|name| name == capability);
            if let Some(first) = all
                .iter()
                .find(|each| each.method == method)
                .filter(|_| is_undeclared)
            {
                let place = first
                    .location
                    .clone()
                    .unwrap_or_else(|| survey.field("capabilities", None));
                let outcome = if is_enforced {
                    ", so Cline drops all that the plugin registers"
                } else {
                    ""
                };
                let message =
                    format!("`{method}` is called without the {capability:?} capability{outcome}");
                found.push(
                    Diagnostic::new(
                        Code::UndeclaredCapability,
                        place,
                        message,
                        "add it to `manifest.capabilities`",
                    )
                    .warning_if(!is_enforced),
                );
            }
        }
        for registration in all {
            let (key, name) = registration.name();
            let place = survey.object(key, name, registration.location.as_ref());
            let mut item = RegisteredItem {
                registration,
                name,
                place,
                found: &mut found,
            };
            match registration.method {
                ApiMethod::RegisterTool => self.add_tool(&mut item),
                ApiMethod::RegisterCommand => self.add_command(&mut item),
                ApiMethod::RegisterMessageBuilder => {
                    self.offer(
                        Offering::MessageBuilder(name.to_owned()),
                        &item.place.location,
                    );
                    item.require_function("message builder", "build")
                }
                ApiMethod::RegisterMcpServer => self.add_server(&mut item),
                ApiMethod::RegisterRule => self.add_rule(&mut item),
                _ => {}
            }
        }
        found
    }

    fn add_rule(&mut self, item: &mut RegisteredItem) {
        self.offer(Offering::Rule(item.name.to_owned()), &item.place.location);
        let fields = &item.registration.fields;
        if fields.contains_key("whenToolAvailable") {
            item.report(
                Code::IgnoredField,
                &["whenToolAvailable"],
                "Cline loses a rule's `whenToolAvailable`, and always applies the rule",
                "word the rule so that it holds without the tool",
            );
        }
        if !fields
            .get("content")
            .is_some_and(|kind| kind == "string" || kind == "function")
        {
            item.report(
                Code::MissingHandler,
                &["content"],
                &format!("the rule {:?} has no text under `content`", item.name),
                "make `content` a string, or a function that returns one",
            );
        }
    }

    fn add_tool(&mut self, item: &mut RegisteredItem) {
        let (name, schema) = (item.name, &item.registration.value["inputSchema"]);
        if !schema::is_name(name, "_-") {
            let message = format!(
                "model providers refuse every request that offers a tool named {}",
                item.registration.value["name"]
            );
            item.report(
                Code::InvalidToolName,
                &[],
                &message,
                "use 1 to 64 letters, digits, `_` and `-`",
            );
        }
        let facts = RegisteredTool {
            schema: schema.clone(),
            location: item.place.location.clone(),
        };
        if self.tools.insert(name.to_owned(), facts).is_some() {
            item.report(
                Code::DuplicateTool,
                &[],
                &format!("the tool {name:?} is registered again, and replaces the first"),
                "give each a name of its own",
            );
        } else if name == "submit_and_exit" || BuiltIn::ALL.iter().any(|tool| tool.name() == name) {
            item.report(
                Code::DuplicateTool,
                &[],
                &format!("Cline has a tool {name:?} of its own, which wins"),
                "rename yours; a `beforeTool` hook can change Cline's",
            );
        }
        self.offer(Offering::Tool(name.to_owned()), &item.place.location);
        item.require_function("tool", "execute");
        let fields = &item.registration.fields;
        let misnamed_limit = fields.contains_key("timeout") && !fields.contains_key("timeoutMs");
        for (given, meant) in [
            (item.registration.misnamed_schema(), "inputSchema"),
            (misnamed_limit.then_some("timeout"), "timeoutMs"),
        ] {
            if let Some(given) = given {
                let message = format!("Cline reads no field `{given}` of the tool {name:?}");
                item.report(
                    Code::IgnoredField,
                    &[given],
                    &message,
                    &format!("rename it to `{meant}`"),
                );
            }
        }

        if let Some(flaw) = item.registration.flaw {
            let garbled = "so the model is sent the library's internals";
            let (cause, help) = match flaw {
                Flaw::Library => (
                    format!("Cline converts only classic zod 4, {garbled}"),
                    "give it JSON Schema, or use zod 4 with `createTool`",
                ),
                Flaw::Unwrapped => (
                    format!("only `createTool` converts zod, {garbled}"),
                    "wrap the tool in `createTool`",
                ),
                Flaw::Unrepresentable => (
                    "Cline's `createTool` throws on a transform, a date or the like".to_owned(),
                    "keep the schema to plain JSON, and convert in `execute`",
                ),
            };
            let found = Diagnostic::new(
                Code::UnconvertedSchema,
                item.place.inner(["inputSchema"]),
                format!("the schema of tool {name:?}: {cause}"),
                help,
            );
            return item
                .found
                .push(found.warning_if(!matches!(flaw, Flaw::Unrepresentable)));
        }
        for fault in schema::check(schema) {
            let place = item
                .place
                .inner(["inputSchema"].into_iter().chain(fault.pointer.split('/')));
            let at = if fault.pointer.is_empty() {
                String::new()
            } else {
                format!(", at {}", fault.pointer)
            };
            let message = format!("the schema of tool {name:?}{at}: {}", fault.message);
            item.found.push(Diagnostic {
                pointer: Some(fault.pointer),
                ..Diagnostic::new(fault.code, place, message, fault.help)
            });
        }
    }

    fn add_command(&mut self, item: &mut RegisteredItem) {
        let name = command_name(item.name);
        if name.is_empty() || name.contains(char::is_whitespace) {
            let message = format!(
                "Cline does not list a command named {}",
                item.registration.value["name"]
            );
            item.report(Code::InvalidCommandName, &[], &message, "make it one word");
        } else if !self.offer(Offering::Command(name.clone()), &item.place.location) {
            item.report(
                Code::DuplicateCommand,
                &[],
                &format!("the command /{name} is registered again, and the first one wins"),
                "give each a name of its own; case does not tell them apart",
            );
        }
        item.require_function("command", "handler");
    }

    fn add_server(&mut self, item: &mut RegisteredItem) {
        let is_new = self.offer(
            Offering::Server(item.name.trim().to_owned()),
            &item.place.location,
        );
        let repeated: declaration::Fault =
            (&[], "another has its name", "give each a name of its own");
        if let Some((keys, fault, help)) =
            declaration::fault(&item.registration.value).or((!is_new).then_some(repeated))
        {
            item.report(
                Code::InvalidMcpServer,
                keys,
                &format!("Cline skips the MCP server {:?}: {fault}", item.name),
                help,
            );
        }
    }
}

/// One thing that `setup` registered, with the list that its diagnostics go to.
struct RegisteredItem<'a, 'f> {
    registration: &'a Registration,
    name: &'a str,
    place: Place<'a>,
    found: &'f mut Vec<Diagnostic>,
}

impl RegisteredItem<'_, '_> {
    fn report(&mut self, code: Code, keys: &[&str], message: &str, help: &str) {
        self.found.push(Diagnostic::new(
            code,
            self.place.inner(keys.iter().copied()),
            message,
            help,
        ));
    }

    fn require_function(&mut self, kind: &str, key: &str) {
        if self
            .registration
            .fields
            .get(key)
            .is_none_or(|found| found != "function")
        {
            let message = format!("the {kind} {:?} has no `{key}` function", self.name);
            self.report(
                Code::MissingHandler,
                &[key],
                &message,
                &format!("add one, under the name `{key}`"),
            );
        }
    }
}
