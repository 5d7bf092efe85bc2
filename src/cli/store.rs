//! What the commands that work on the plugin store have in common.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;

use super::grants::AllowArgs;
use super::{report, session, terminal};
use crate::install::{Installer, Progress, Request};
use crate::permissions::advice::quoted;
use crate::store::dirs::Dirs;
use crate::{Error, ErrorKind};

#[derive(clap::Args)]
pub struct StoreArgs {
    /// The project whose .cline/plugins is meant
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args, Default)]
pub struct FetchArgs {
    /// Run the lifecycle scripts of the plugin and its dependencies
    #[arg(long)]
    allow_scripts: bool,
    /// Do not load the plugin before switching to it
    #[arg(long)]
    no_check: bool,
    /// Use only what has been downloaded before
    #[arg(long)]
    offline: bool,
    /// Grant the permissions that a package asks for
    #[arg(long, short, conflicts_with = "no_grant")]
    yes: bool,
    /// Go on without the permissions that a package asks for
    #[arg(long)]
    no_grant: bool,
    #[command(flatten, next_help_heading = "Grants for scripts and the load check")]
    allow: AllowArgs,
}

impl StoreArgs {
    /// Does `work`, and reports its failure in the form that was asked for.
    pub fn run(
        &self,
        fetch: &FetchArgs,
        work: impl AsyncFnOnce(&Installer) -> Result<ExitCode, Error>,
    ) -> ExitCode {
        let outcome = self
            .installer(fetch)
            .and_then(|installer| session::runtime()?.block_on(work(&installer)));
        outcome.unwrap_or_else(|error| {
            report::error(&error, false);
            if self.json {
                terminal::print_json_line(&json!({ "error": error.to_string() }));
            }
            ExitCode::FAILURE
        })
    }

    fn installer(&self, fetch: &FetchArgs) -> Result<Installer, Error> {
        let answer = (fetch.yes || fetch.no_grant).then_some(fetch.yes);
        Ok(Installer {
            dirs: Dirs::from_environment()?,
            workspace: crate::session::workspace::check(
                self.cwd.as_deref().unwrap_or(".".as_ref()),
            )?,
            prefers_project: self.cwd.is_some(),
            worker_binary: session::own_binary()?,
            allow_scripts: fetch.allow_scripts,
            check: !fetch.no_check,
            offline: fetch.offline,
            on_progress: Arc::new(move |progress| match progress {
                Progress::Status(text) => terminal::show_status(&text),
                Progress::Warning(error) => report::warnings(&[error], false),
            }),
            grants: fetch.allow.grants(),
            on_request: Box::new(move |name, request| consent(name, request, answer)),
        })
    }
}

/// `answer` is what the flags say.
fn consent(name: &str, request: &Request, answer: Option<bool>) -> Result<bool, Error> {
    // Who asks, for what, and the flags with which `plugin allow` grants it.
    let own: Vec<_> = request.grants.iter().map(ToString::to_string).collect();
    let own = (!own.is_empty()).then(|| (format!("{name:?}"), own, "--requested".to_owned()));
    let servers = request.servers.iter().map(|(server, needs)| {
        (
            format!("{name:?}, for its MCP server {server:?},"),
            needs.phrases().collect(),
            format!("--server {}", quoted(server)),
        )
    });
    let parts: Vec<_> = own.into_iter().chain(servers).collect();
    for (who, wanted, _) in &parts {
        terminal::eprint(&terminal::line(&format!("Plugin {who} asks to:")));
        for phrase in wanted {
            terminal::eprint(&terminal::line(&format!("  {phrase}")));
        }
    }
    let is_granted = match answer {
        Some(answer) => answer,
        None if terminal::can_ask() => terminal::ask("Grant this? [y/N]") == Some('y'),
        None => {
            let asks: String = parts
                .iter()
                .map(|(who, wanted, _)| format!("{who} asks to {}; ", wanted.join(", ")))
                .collect();
            let cause = format!("{asks}add --yes to grant that, or --no-grant to go on without");
            return Err(Error::new(ErrorKind::NeedsApproval, cause)
                .with_help("nothing has been changed".to_owned()));
        }
    };
    for (_, _, flags) in parts.iter().filter(|_| !is_granted) {
        report::note(&format!(
            "not granted; `clinch plugin allow {} {flags}` does it later",
            quoted(name)
        ));
    }
    Ok(is_granted)
}

pub fn note_skipped_scripts(skipped: &[String]) {
    if !skipped.is_empty() {
        report::note(&format!(
            "these lifecycle scripts were skipped, and --allow-scripts runs them: {}",
            skipped.join(", ")
        ));
    }
}
