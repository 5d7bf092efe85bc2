//! `clinch plugin install`

use std::path::Path;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::store::{FetchArgs, StoreArgs, note_skipped_scripts};
use super::terminal::{self, line};
use super::{inspect, list, report, servers};
use crate::Error;
use crate::files::relative;
use crate::install::{Kind, Source, provenance};
use crate::redact::redact;

#[derive(clap::Args)]
pub struct Args {
    /// A path, an https URL of a file or tarball, a git repository[@ref], npm:<name>[@range], or
    /// the name of one of Cline's official plugins
    source: String,
    /// Take the source for an npm package
    #[arg(long, conflicts_with = "git")]
    npm: bool,
    /// Take the source for a git repository
    #[arg(long)]
    git: bool,
    /// Replace the plugin if some version of it is installed
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    fetch: FetchArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: Args) -> ExitCode {
    args.store.run(&args.fetch, async |installer| {
        let kind = args
            .npm
            .then_some(Kind::Npm)
            .or(args.git.then_some(Kind::Git));
        let source = Source::parse(&args.source, kind, &installer.workspace)?;
        let mut outcome = installer.install(&source, args.force).await?;
        let (plugin, typed) = (&outcome.installed, redact(args.source.trim()));

        if outcome.guessed_entries {
            let entries: Vec<_> = plugin
                .entries
                .iter()
                .map(|entry| relative(&plugin.path, entry).display().to_string())
                .collect();
            report::note(&format!(
                "package.json has no `cline.plugins`, so the entries were guessed: {}",
                entries.join(", ")
            ));
        }
        note_skipped_scripts(&outcome.skipped_scripts);
        if args.store.json {
            let pin = provenance(plugin).pin;
            return Ok(terminal::print_json_line(&list::without_nulls(json!({
                "source": typed,
                "installPath": plugin.path.to_string_lossy(),
                "entryPaths": list::entry_paths(plugin),
                "mcpSyncFailures": Vec::from_iter(outcome.servers.failures.iter().map(failure_json)),
                "name": plugin.name,
                "version": pin.version,
                "commit": pin.commit,
                "guessedEntries": outcome.guessed_entries,
                "skippedScripts": outcome.skipped_scripts,
                "requested": outcome.requested,
                "granted": outcome.granted,
                "mcpServers": Vec::from_iter(outcome.servers.all.iter().map(servers::json)),
            }))));
        }
        let mut lines = vec![
            line(&format!("Installed plugin from {typed}")),
            line(&format!("  Path: {}", plugin.path.display())),
        ];
        lines.extend(list::version(plugin).map(|version| line(&format!("  Version: {version}"))));
        for described in &mut outcome.plugins {
            // They follow, with what they run or reach.
            described["mcpServers"].take();
            lines.extend(inspect::contribution_lines(described));
        }
        lines.extend(outcome.servers.all.iter().flat_map(servers::lines));
        Ok(terminal::print(&lines.join("\n")))
    })
}

fn failure_json(error: &Error) -> Value {
    let help = error.help().map(|help| format!("; {help}"));
    list::without_nulls(json!({
        "pluginPath": error.plugin_path().map(Path::to_string_lossy),
        "pluginName": error.plugin_name(),
        "message": error.to_string() + help.as_deref().unwrap_or_default(),
    }))
}
