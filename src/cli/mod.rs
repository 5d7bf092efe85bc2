//! The command line: the only layer that prints.

mod approval;
mod audit;
mod cache;
mod call;
mod cline;
mod command;
mod config;
mod debug;
mod doctor;
mod format;
mod generate;
mod grants;
mod inspect;
mod install;
mod junit;
mod list;
mod manage;
mod mcp;
mod new;
mod permissions;
mod process;
mod report;
mod run;
mod serve;
mod session;
mod signals;
mod store;
mod sync;
mod terminal;
mod test;
mod tool;
mod trial;
mod trust;
mod update;
mod validate;
mod values;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::store::StoreArgs;

/// Runs Cline plugins in embedded V8, with no Node.
#[derive(Parser)]
#[command(name = "clinch", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Call a plugin's, an MCP server's or a built-in tool, and print what it returns as JSON
    Call(call::Args),
    /// Run a plugin's slash command, and print its reply
    #[command(name = "command")]
    Slash(command::Args),
    /// Have a model carry out a prompt, with the plugins and all the tools
    Run(run::Args),
    /// Offer the plugins to any MCP client
    Serve(serve::Args),
    /// Start your own Cline, with its plugins confined by clinch
    Cline(cline::Args),
    /// Work with plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Work with MCP servers; alone, it is a wizard
    Mcp(mcp::Args),
    /// List tools, and choose which of them need approval
    #[command(subcommand)]
    Tool(tool::Command),
    /// Show what is configured, as Cline does
    Config(config::Args),
    /// Show where things are kept, how well plugins are confined, and what is damaged
    Doctor(doctor::Args),
    /// Work with the cache of compiled code and downloads
    #[command(subcommand)]
    Cache(cache::Command),
    /// Write shell completions or manual pages
    #[command(subcommand)]
    Generate(generate::Command),
}

#[derive(Subcommand)]
enum PluginCommand {
    /// Load plugins, and list what each of them adds
    Inspect(inspect::Args),
    /// Install a plugin: globally, or into a project with --cwd
    #[command(visible_alias = "i")]
    Install(install::Args),
    /// Remove an installed plugin
    #[command(visible_alias = "remove")]
    Uninstall(manage::Args),
    /// List the project's and the global plugins, without running them
    List(StoreArgs),
    /// Let a disabled plugin load again
    Enable(manage::Args),
    /// Keep a plugin from loading, here and in Cline
    Disable(manage::Args),
    /// Fetch plugins' sources again, and show what changed
    Update(update::Args),
    /// Go back to the version that a plugin replaced
    Rollback(manage::Args),
    /// List the plugins whose sources have something newer
    Outdated(update::OutdatedArgs),
    /// Make a project's plugins what .cline/plugins.lock says
    Sync(sync::Args),
    /// Show a plugin's grants and limits, and what it asks for
    Permissions(permissions::ShowArgs),
    /// Grant a plugin more than the defaults
    Allow(permissions::AllowArgs),
    /// Take back a plugin's grants: those named, or else all
    Revoke(permissions::ChangeArgs),
    /// Set a plugin's memory and time limits, and how its guard fails
    Limit(permissions::LimitArgs),
    /// Let a project's own plugins and MCP servers run, until they change
    Trust(trust::Args),
    /// Write a plugin package to start from
    New(new::Args),
    /// Check that plugins, as they would be shipped, work in Cline
    Validate(validate::Args),
    /// Run a plugin's *.test.ts files
    Test(test::Args),
}

/// A command fails if its work did, or if what it had to say was not `printed`.
fn status(is_ok: bool, printed: ExitCode) -> ExitCode {
    if is_ok { printed } else { ExitCode::FAILURE }
}

pub fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Call(args) => call::run(args),
        Command::Slash(args) => command::run(args),
        Command::Run(args) => run::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Cache(command) => cache::run(command),
        Command::Generate(command) => generate::run(command),
        Command::Tool(command) => tool::run(command),
        Command::Cline(args) => cline::run(args),
        Command::Plugin(command) => match command {
            PluginCommand::Inspect(args) => inspect::run(args),
            PluginCommand::Install(args) => install::run(args),
            PluginCommand::Uninstall(args) => manage::uninstall(args),
            PluginCommand::List(args) => list::run(args),
            PluginCommand::Enable(args) => manage::set_enabled(args, true),
            PluginCommand::Disable(args) => manage::set_enabled(args, false),
            PluginCommand::Update(args) => update::run(args),
            PluginCommand::Rollback(args) => manage::rollback(args),
            PluginCommand::Outdated(args) => update::outdated(args),
            PluginCommand::Sync(args) => sync::run(args),
            PluginCommand::Permissions(args) => permissions::show(args),
            PluginCommand::Allow(args) => permissions::allow(args),
            PluginCommand::Revoke(args) => permissions::revoke(args),
            PluginCommand::Limit(args) => permissions::limit(args),
            PluginCommand::Trust(args) => trust::run(args),
            PluginCommand::New(args) => new::run(args),
            PluginCommand::Validate(args) => validate::run(args),
            PluginCommand::Test(args) => test::run(args),
        },
        Command::Mcp(args) => mcp::run(args),
        Command::Config(args) => config::run(args),
    }
}
