//! `clinch plugin update` and `outdated`. One plugin's failure does not stop the others.

use std::process::ExitCode;

use serde_json::json;

use super::report;
use super::store::{FetchArgs, StoreArgs, note_skipped_scripts};
use super::terminal::{self, line};
use crate::Error;
use crate::install::Installer;
use crate::install::update::Update;
use crate::store::inventory::Installed;

#[derive(clap::Args)]
pub struct Args {
    /// The plugins to update [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    fetch: FetchArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub struct OutdatedArgs {
    /// The plugins to check [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: Args) -> ExitCode {
    args.store.run(&args.fetch, async |installer| {
        let (mut items, mut status) = (Vec::new(), ExitCode::SUCCESS);
        for plugin in chosen(installer, &args.names)? {
            let name = &plugin.name;
            let mut item = json!({ "name": name, "status": "", "changes": [] });
            let mut lines = Vec::new();
            item["status"] = match installer.update(&plugin, args.dry_run).await {
                Ok(Update::Unchanged) => {
                    lines.push(format!("{name} is up to date"));
                    "unchanged"
                }
                Ok(Update::Skipped) => {
                    report::note(&format!("nothing says where {name:?} came from; to be able to update it, install it with clinch"));
                    if !args.names.is_empty() {
                        status = ExitCode::FAILURE;
                    }
                    "skipped"
                }
                Ok(Update::Changed { from, to, changes, skipped_scripts }) => {
                    note_skipped_scripts(&skipped_scripts);
                    lines.push(format!("{} {name} from {from} to {to}", if args.dry_run { "Would update" } else { "Updated" }));
                    for change in &changes {
                        lines.push(format!("  {} {} {}", change.change, change.kind, change.name));
                        lines.extend(change.details.iter().map(|detail| format!("    {detail}")));
                    }
                    (item["from"], item["to"], item["changes"]) = (json!(from), json!(to), json!(changes));
                    if args.dry_run { "available" } else { "updated" }
                }
                Err(error) => {
                    report::error(&error.clone().about(name), false);
                    (item["error"], status) = (json!(error.to_string()), ExitCode::FAILURE);
                    "failed"
                }
            }
            .into();
            if !args.store.json && !lines.is_empty() {
                terminal::print(&lines.iter().map(|text| line(text)).collect::<Vec<_>>().join("\n"));
            }
            items.push(item);
        }
        if args.store.json {
            terminal::print_json_line(&items);
        }
        Ok(status)
    })
}

pub fn outdated(args: OutdatedArgs) -> ExitCode {
    args.store.run(&FetchArgs::default(), async |installer| {
        let (mut behind, mut status) = (Vec::new(), ExitCode::SUCCESS);
        for plugin in chosen(installer, &args.names)? {
            match installer.outdated(&plugin).await {
                Ok(outdated) => behind.extend(outdated),
                Err(error) => {
                    report::error(&error.about(&plugin.name), false);
                    status = ExitCode::FAILURE;
                }
            }
        }
        if args.store.json {
            terminal::print_json_line(&behind);
        } else if !behind.is_empty() {
            let is_held_back = behind.iter().any(|item| item.latest != item.wanted);
            let rows = behind.into_iter().map(|item| [item.name, item.current, item.wanted, item.latest]);
            terminal::print_table(["NAME", "CURRENT", "WANTED", "LATEST"], rows);
            if is_held_back {
                report::note("`plugin update` gives what is wanted; for the latest, use `plugin install --force <source>@<latest>`");
            }
        } else if status == ExitCode::SUCCESS {
            report::note("every plugin whose source is known is up to date");
        }
        Ok(status)
    })
}

fn chosen(installer: &Installer, names: &[String]) -> Result<Vec<Installed>, Error> {
    if !names.is_empty() {
        return names.iter().map(|name| installer.find(name)).collect();
    }
    let is_meant = |plugin: &Installed| {
        !plugin.is_hand_placed && (!installer.prefers_project || plugin.root.project.is_some())
    };
    Ok(installer.list().into_iter().filter(is_meant).collect())
}
