//! `clinch plugin inspect`

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Value, json};

use super::session::{self, SessionArgs};
use super::{report, terminal};
use crate::error::{Origin, Phase};
use crate::protocol::{Command, MessageBuilder, Rule};
use crate::session::Plugin;
use crate::{Error, ErrorKind, Session, Skill, Tool};

#[derive(clap::Args)]
pub struct Args {
    /// Files, package folders or installed names [default: every plugin that a session would load]
    #[arg(id = "targets", value_name = "PLUGIN")]
    plugins: Vec<PathBuf>,
    /// Print `{plugins, failures}` as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Description<'a> {
    name: &'a str,
    plugin_path: &'a Path,
    capabilities: Vec<&'a String>,
    tools: Vec<&'a Value>,
    commands: &'a [Command],
    rules: Vec<Rule>,
    hooks: Vec<&'a String>,
    message_builders: &'a [MessageBuilder],
    providers: &'a [Value],
    automation_event_types: &'a [Value],
    mcp_servers: &'a [Value],
    skills: &'a [Skill],
}

pub fn run(mut args: Args) -> ExitCode {
    args.session.plugins.splice(..0, args.plugins);
    let verbose = args.session.verbose;
    let outcome = args.session.options().and_then(|options| {
        session::run(options, async |session| {
            let mut plugins = Vec::new();
            for plugin in session.plugins() {
                plugins.push(json!(describe(plugin, verbose).await));
            }
            let failures = failures(session);
            failures
                .iter()
                .for_each(|error| report::error(error, verbose));
            let printed = if args.json {
                let failures: Vec<_> = failures.iter().map(failure_json).collect();
                terminal::print_json(&json!({ "plugins": plugins, "failures": failures }))
            } else if plugins.is_empty() {
                if failures.is_empty() {
                    report::note(report::NO_PLUGINS);
                }
                ExitCode::SUCCESS
            } else {
                terminal::print(&plugins.iter().map(summary).collect::<Vec<_>>().join("\n\n"))
            };
            Ok(if failures.is_empty() {
                printed
            } else {
                ExitCode::FAILURE
            })
        })
    });
    outcome.unwrap_or_else(|error| {
        report::error(&error, verbose);
        if args.json {
            terminal::print_json(&json!({ "plugins": [], "failures": [failure_json(&error)] }));
        }
        ExitCode::FAILURE
    })
}

async fn describe(plugin: &Plugin, verbose: bool) -> Description<'_> {
    let contributions = &plugin.contributions;
    let mut rules = contributions.rules.clone();
    for (index, rule) in rules.iter_mut().enumerate() {
        let content = plugin.rule_content(index).await;
        let content = content.map_err(|error| report::warnings(&[error], verbose));
        rule.content = Some(content.unwrap_or_default());
    }
    Description {
        name: &plugin.manifest.name,
        plugin_path: plugin.worker.entry(),
        capabilities: sorted(&plugin.manifest.capabilities),
        tools: plugin.tools.iter().map(Tool::definition).collect(),
        commands: &contributions.commands,
        rules,
        hooks: sorted(&contributions.hooks),
        message_builders: &contributions.message_builders,
        providers: &contributions.providers,
        automation_event_types: &contributions.automation_event_types,
        mcp_servers: &contributions.mcp_servers,
        skills: &plugin.skills,
    }
}

fn sorted(names: &[String]) -> Vec<&String> {
    let mut names: Vec<_> = names.iter().collect();
    names.sort();
    names
}

/// A plugin for another provider or model is a failure only if that leaves nothing to show.
fn failures(session: &Session) -> Vec<Error> {
    let mut failures = session.failures().to_vec();
    for (path, manifest) in session.not_targeted() {
        let cause = report::not_targeted(manifest);
        if session.plugins().is_empty() {
            failures.push(Error::new(ErrorKind::NotFound, cause).while_loading(path));
        } else {
            report::note(&cause);
        }
    }
    failures
}

fn failure_json(error: &Error) -> Value {
    let details = error.details();
    let phase = if error.phase() == Some(&Phase::Setup) {
        "setup"
    } else {
        "load"
    };
    let mut failure = json!({ "phase": phase, "message": error.message() });
    if let Some(Origin { path, name, .. }) = &details.origin {
        failure["pluginPath"] = path.to_string_lossy().into();
        if let Some(name) = name {
            failure["pluginName"] = name.as_str().into();
        }
    }
    if let Some(stack) = &details.stack {
        failure["stack"] = stack.as_str().into();
    }
    if let Some(at) = &details.location {
        failure["location"] = json!({ "file": at.file, "line": at.line, "column": at.column });
    }
    failure
}

/// A line for each thing that the plugin adds.
fn summary(plugin: &Value) -> String {
    const KINDS: [(&str, &str, &str); 9] = [
        ("tools", "tool", "name"),
        ("commands", "command", "name"),
        ("hooks", "hook", ""),
        ("rules", "rule", "id"),
        ("skills", "skill", "name"),
        ("messageBuilders", "message builder", "name"),
        ("providers", "provider", "name"),
        ("automationEventTypes", "automation event", "eventType"),
        ("mcpServers", "MCP server", "name"),
    ];
    let text = |value: &Value| terminal::line(value.as_str().unwrap_or_default());
    let mut summary = format!(
        "{} ({})",
        text(&plugin["name"]),
        text(&plugin["pluginPath"])
    );
    for (list, label, key) in KINDS {
        for item in plugin[list].as_array().into_iter().flatten() {
            let _ = write!(
                summary,
                "\n  {label} {}",
                text(item.get(key).unwrap_or(item))
            );
            let description = item["description"].as_str().unwrap_or_default();
            if let Some(first_line) = description.trim().lines().next() {
                let _ = write!(summary, ": {}", terminal::line(first_line));
            }
        }
    }
    summary
}
