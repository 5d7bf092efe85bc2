//! `clinch plugin uninstall`, `enable`, `disable` and `rollback`

use std::process::ExitCode;

use clinch_install::{Uninstalled, provenance};
use serde_json::json;

use super::list;
use crate::args::store::StoreArgs;
use crate::output::{report, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name or path, as `clinch plugin list` shows it
    name: String,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn uninstall(Args { name, store }: Args) -> ExitCode {
    store.run(async |installer| {
        let Uninstalled { plugin, kept } = installer.uninstall(&name).await?;
        for path in &kept {
            report::note(&format!(
                "whatever it wrote in {} is still there",
                path.display()
            ));
        }
        let path = plugin.path.to_string_lossy();
        Ok(match store.json {
            true => terminal::print_json_line(&json!({
                "name": plugin.name,
                "installPath": path,
                "removedPaths": [path],
                "keptPaths": kept,
                "entryPaths": list::entry_paths(&plugin),
            })),
            false => terminal::print(&terminal::line(&format!(
                "Uninstalled {} from {path}",
                plugin.name
            ))),
        })
    })
}

pub fn set_enabled(Args { name, store }: Args, is_enabled: bool) -> ExitCode {
    store.run(async |installer| {
        let plugin = installer.set_enabled(&name, is_enabled).await?;

        let verb = if is_enabled { "Enabled" } else { "Disabled" };
        list::print_one(
            installer,
            &store,
            &plugin,
            &format!("{verb} {}", plugin.name),
        )
    })
}

pub fn rollback(Args { name, store }: Args) -> ExitCode {
    store.run(async |installer| {
        let plugin = installer.rollback(&name).await?;
        let version = list::version(&provenance(&plugin).pin)
            .unwrap_or_else(|| "its previous version".to_owned());
        list::print_one(
            installer,
            &store,
            &plugin,
            &format!("Rolled {} back to {version}", plugin.name),
        )
    })
}
