//! `clinch cache`

use std::process::ExitCode;

use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_store::cache::{Cache, Item};
use clinch_store::{cache, state};
use serde_json::json;

use crate::output::format::mib;
use crate::output::{report, terminal};
use crate::process;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete compiled code and downloads. Plugins, their data and their grants stay
    Clean {
        /// Delete only what is for another build or a plugin that is gone, or has not been used for a month
        #[arg(long)]
        stale: bool,
        /// Print the outcome as JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(Command::Clean { stale, json }: Command) -> ExitCode {
    let print = |bytes| match json {
        true => terminal::print_json_line(&json!({ "freedBytes": bytes })),
        false => terminal::print(&format!("Freed {}", mib(bytes))),
    };
    report::conclude(clean(stale).map(print), json)
}

fn clean(only_stale: bool) -> Result<u64, Error> {
    let mut items = Cache::of(&Dirs::from_environment()?.cline).items();
    let build = state::build_of(&process::own_binary()?)?;
    items.retain(|item| !only_stale || item.is_stale(&build));
    // An item that cannot be removed does not stop the removal of the others.
    let failures: Vec<_> = items.iter().map(Item::remove).collect();
    failures.into_iter().collect::<Result<(), _>>()?;
    Ok(cache::size(&items))
}
