//! `clinch plugin inspect`

use std::path::PathBuf;
use std::process::ExitCode;

use clinch_base::error::Origin;
use clinch_base::{Error, ErrorKind};
use clinch_host::Laziness;
use clinch_host::description::contributions;
use clinch_session::Session;
use serde_json::{Value, json};

use crate::args::session;
use crate::args::session::SessionArgs;
use crate::output::format::failed_phase;
use crate::output::report::status;
use crate::output::{report, terminal};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clinch plugin inspect ./draft.ts
  clinch plugin inspect weather --json")]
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

pub fn run(mut args: Args) -> ExitCode {
    args.session.plugins.splice(..0, args.plugins);
    let verbose = args.session.verbose;
    let outcome = args.session.config().and_then(|mut config| {
        // An author wants to see a real load.
        config.host.laziness = Laziness::Off;
        let describe = async |session: &Session| {
            let mut plugins = Vec::new();
            for plugin in session.plugins() {
                plugins.push(
                    plugin
                        .describe(|error| report::warning(&error, verbose))
                        .await,
                );
            }
            let failures = failures(session);
            let has_others = report::passed_over(session.host().searched_roots());
            if !args.json && !has_others && plugins.is_empty() && failures.is_empty() {
                report::note(report::NO_PLUGINS);
            }
            Ok((plugins, failures))
        };
        session::run(&args.session, config, describe, |(plugins, failures)| {
            failures
                .iter()
                .for_each(|error| report::error(error, verbose));
            let printed = if args.json {
                let failures: Vec<_> = failures.iter().map(failure_json).collect();
                terminal::print_json(&json!({ "plugins": plugins, "failures": failures }))
            } else if plugins.is_empty() {
                ExitCode::SUCCESS
            } else {
                terminal::print(&plugins.iter().map(summary).collect::<Vec<_>>().join("\n\n"))
            };
            status(failures.is_empty(), printed)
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
    let mut failure = json!({ "phase": failed_phase(error), "message": error.message() });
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

fn summary(plugin: &Value) -> String {
    let [name, path] = ["name", "pluginPath"].map(|key| plugin[key].as_str().unwrap_or_default());
    let heading = format!("{name} ({path})");
    terminal::joined([heading].into_iter().chain(contribution_lines(plugin)))
}

/// Returns an indented line for each thing that the plugin adds.
pub fn contribution_lines(plugin: &Value) -> impl Iterator<Item = String> {
    contributions(plugin).map(|(kind, name, item)| {
        let description = item["description"]
            .as_str()
            .and_then(|text| text.trim().lines().next());
        let description = description
            .map(|text| format!(": {text}"))
            .unwrap_or_default();
        format!("  {kind} {name}{description}")
    })
}
