//! `clinch cache`

use std::process::ExitCode;

use serde_json::json;

use super::{report, session, terminal};
use crate::Error;
use crate::store::cache::{self, Cache, Item};
use crate::store::dirs::Dirs;
use crate::store::state;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete compiled code and downloads. Plugins, their data and their grants stay
    Clean {
        /// Only what is for another build or a plugin that is gone, or has not been used for a month
        #[arg(long)]
        stale: bool,
        /// Print the outcome as JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(Command::Clean { stale, json }: Command) -> ExitCode {
    match clean(stale) {
        Ok(bytes) if json => terminal::print_json_line(&json!({ "freedBytes": bytes })),
        Ok(bytes) => terminal::print(&format!("Freed {}", mib(bytes))),
        Err(error) => {
            report::error(&error, false);
            ExitCode::FAILURE
        }
    }
}

fn clean(only_stale: bool) -> Result<u64, Error> {
    let mut items = Cache::of(&Dirs::from_environment()?.cline).items();
    let build = state::build_of(&session::own_binary()?)?;
    items.retain(|item| !only_stale || item.is_stale(&build));
    // One that cannot be removed does not keep the others.
    let failures: Vec<_> = items.iter().map(Item::remove).collect();
    failures.into_iter().collect::<Result<(), _>>()?;
    Ok(cache::size(&items))
}

pub fn mib(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
