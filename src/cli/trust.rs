//! `clinch plugin trust`

use std::process::ExitCode;

use serde_json::json;

use super::report;
use super::store::{FetchArgs, StoreArgs};
use super::terminal::{self, line};
use crate::permissions::{Ledger, trust};
use crate::store::inventory;

#[derive(clap::Args)]
pub struct Args {
    /// The project's plugins to trust, as they are now [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: Args) -> ExitCode {
    args.store.run(&FetchArgs::default(), async |installer| {
        let (cline, roots) = (&installer.dirs.cline, installer.roots());
        let mut own = installer.list();
        own.retain(|plugin| plugin.root.project.is_some());
        let mut named = Vec::new();
        for name in &args.names {
            named.extend(
                inventory::find(&own, name)?
                    .into_iter()
                    .flat_map(|plugin| &plugin.entries),
            );
        }
        let mut plugins = trust::in_project(&roots);
        plugins.retain(|plugin| {
            args.names.is_empty() || plugin.entries.iter().any(|entry| named.contains(&entry))
        });
        for plugin in &plugins {
            match args.revoke {
                true => drop(Ledger::edit(cline, &plugin.owner.key, |entry| {
                    entry.trusted = None
                })?),
                false => plugin.accept(cline)?,
            }
        }

        own.iter()
            .for_each(|plugin| installer.switch_servers(plugin));

        let paths = plugins
            .iter()
            .map(|plugin| plugin.owner.path.to_string_lossy());
        if args.store.json {
            let items: Vec<_> = paths
                .map(|path| json!({ "path": path, "trusted": !args.revoke }))
                .collect();
            return Ok(terminal::print_json_line(&items));
        }
        if plugins.is_empty() {
            report::note(&format!(
                "{} has no plugins of its own",
                installer.workspace.display()
            ));
            return Ok(ExitCode::SUCCESS);
        }
        let verb = if args.revoke {
            "No longer trusted:"
        } else {
            "Trusted"
        };
        Ok(terminal::print(
            &paths
                .map(|path| line(&format!("{verb} {path}")))
                .collect::<Vec<_>>()
                .join("\n"),
        ))
    })
}
