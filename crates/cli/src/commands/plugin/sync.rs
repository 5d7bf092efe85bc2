//! `clinch plugin sync`

use std::process::ExitCode;

use crate::args::store::FetchArgs;
use crate::output::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Reproduce the lock file exactly or fail, and never change it
    #[arg(long)]
    frozen: bool,
    #[command(flatten)]
    fetch: FetchArgs,
}

pub fn run(args: Args) -> ExitCode {
    args.fetch.run(async |installer| {
        let synced = installer.sync(args.frozen).await?;
        if args.fetch.store.json {
            return Ok(terminal::print_json_line(&synced));
        }
        let lines = synced
            .iter()
            .map(|item| format!("{}: {}", item.name, item.status));
        Ok(terminal::print_lines(lines))
    })
}
