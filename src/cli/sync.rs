//! `clinch plugin sync`

use std::process::ExitCode;

use super::store::{FetchArgs, StoreArgs};
use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Reproduce the lock file exactly or fail, and never change it
    #[arg(long)]
    frozen: bool,
    #[command(flatten)]
    fetch: FetchArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: Args) -> ExitCode {
    args.store.run(&args.fetch, async |installer| {
        let synced = installer.sync(args.frozen).await?;
        let lines: Vec<_> = synced
            .iter()
            .map(|item| terminal::line(&format!("{}: {}", item.name, item.status)))
            .collect();
        Ok(match args.store.json {
            true => terminal::print_json_line(&synced),
            false if lines.is_empty() => ExitCode::SUCCESS,
            false => terminal::print(&lines.join("\n")),
        })
    })
}
