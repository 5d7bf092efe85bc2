//! `clinch mcp`

mod context;
mod edits;
mod exec;
mod fields;
pub mod list;
mod login;
mod manage;
mod restart;
mod test;
mod wizard;

use std::path::PathBuf;
use std::process::ExitCode;

use self::context::CommonArgs;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The project, for the servers in its .cline/mcp.json
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the configured servers, without starting them
    List(CommonArgs),
    /// Add a server
    #[command(visible_alias = "install")]
    Add(manage::AddArgs),
    /// Connect to a server, or to each, and list its tools
    Test(test::Args),
    /// Log in to a remote server, with OAuth
    Login(login::Args),
    /// Change a server, and keep the rest of its entry
    Edit(manage::EditArgs),
    /// Remove a server
    #[command(visible_alias = "uninstall")]
    Remove(manage::Args),
    /// Keep a server from being used
    Disable(manage::Args),
    /// Let a disabled server be used again
    Enable(manage::Args),
    /// Have each running `clinch serve` connect to a server again
    Restart(restart::Args),
    /// Run a stdio server that a plugin registers, confined, on standard input and output
    Exec(exec::Args),
}

pub fn run(args: Args) -> ExitCode {
    let Some(command) = args.command else {
        let common = CommonArgs {
            workspace: args.workspace,
            json: false,
        };
        return common.run(wizard::run);
    };
    match command {
        Command::List(args) => list::run(args),
        Command::Add(args) => manage::add(args),
        Command::Edit(args) => manage::edit(args),
        Command::Remove(args) => manage::remove(args),
        Command::Enable(args) => manage::set_disabled(args, false),
        Command::Disable(args) => manage::set_disabled(args, true),
        Command::Exec(args) => exec::run(args),
        Command::Restart(args) => restart::run(args),
        Command::Test(args) => test::run(args),
        Command::Login(args) => login::run(args),
    }
}
