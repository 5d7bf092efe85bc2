//! The command line: the only layer that prints.

mod call;
mod command;
mod inspect;
mod report;
mod session;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs Cline plugins in embedded V8, with no Node.
#[derive(Parser)]
#[command(name = "clinch", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Call a plugin's tool, and print what it returns as JSON
    Call(call::Args),
    /// Run a plugin's slash command, and print its reply
    #[command(name = "command")]
    Slash(command::Args),
    /// Work with plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
}

#[derive(Subcommand)]
enum PluginCommand {
    /// Load plugins, and list what each of them adds
    Inspect(inspect::Args),
}

/// The status for wrong usage; clap uses the same.
const USAGE: u8 = 2;

pub fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Call(args) => call::run(args),
        Command::Slash(args) => command::run(args),
        Command::Plugin(PluginCommand::Inspect(args)) => inspect::run(args),
    }
}
