//! `clinch mcp`

mod exec;
mod list;
mod restart;

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::{report, terminal};
use crate::Error;
use crate::mcp::settings::{self, Configured};
use crate::permissions::Ledger;
use crate::session::workspace;
use crate::store::dirs::Dirs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the configured servers, without starting them
    List(CommonArgs),
    /// Run a stdio server that a plugin registers, confined, on these standard streams
    Exec(exec::Args),
    /// Have each running `clinch serve` connect to a server again
    Restart(restart::Args),
}

/// `--cwd` would be taken for a server's own folder, so the project is `--workspace`.
#[derive(clap::Args)]
pub struct CommonArgs {
    /// The project whose .cline/mcp.json is meant
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
}

/// Where the settings are.
pub struct Context {
    pub dirs: Dirs,
    pub workspace: PathBuf,
}

pub fn run(args: Args) -> ExitCode {
    match args.command {
        Command::List(args) => list::run(args),
        Command::Exec(args) => exec::run(args),
        Command::Restart(args) => restart::run(args),
    }
}

impl CommonArgs {
    /// Does `work`, and reports its failure in the form that was asked for.
    pub fn run(&self, work: impl FnOnce(&Context) -> Result<ExitCode, Error>) -> ExitCode {
        let outcome = Dirs::from_environment().and_then(|dirs| {
            let workspace = workspace::check(&self.workspace)?;
            work(&Context { dirs, workspace })
        });
        outcome.unwrap_or_else(|error| {
            report::error(&error, false);
            if self.json {
                terminal::print_json_line(&json!({ "error": error.to_string() }));
            }
            ExitCode::FAILURE
        })
    }
}

impl Context {
    /// The settings as they are now.
    pub fn read(&self) -> Result<Configured, Error> {
        let ledger = Ledger::read(&self.dirs.cline)?;
        Ok(settings::read(&self.dirs, &self.workspace, &ledger))
    }
}
