//! The command line: the only layer that prints.

mod approval;
mod audit;
mod cache;
mod call;
mod check_args;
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
mod logging;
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
mod stderr;
mod store;
mod sync;
mod terminal;
mod test;
mod tips;
mod tool;
mod trust;
mod update;
mod validate;
mod values;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::store::StoreArgs;

const GETTING_STARTED: &str = r#"Getting started:
  clinch plugin install npm:@acme/weather
  clinch tool list
  clinch call get_weather '{"city": "Oslo"}'

To write a plugin, start with `clinch plugin new <name>`."#;

/// Install and run Cline plugins, confined and with no Node
#[derive(Parser)]
#[command(name = "clinch", version, after_help = GETTING_STARTED)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Install, manage, write and check plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Call a plugin's, an MCP server's or a built-in tool, and print its result as JSON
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
    /// List tools, and choose which of them need approval
    #[command(subcommand)]
    Tool(tool::Command),
    /// Add, change and test MCP servers; with no command, start a wizard
    Mcp(mcp::Args),
    /// Show the MCP servers, plugins and tools that are configured, in Cline's formats
    Config(config::Args),
    /// Show where things are kept, how well plugins are confined, and what is damaged
    Doctor(doctor::Args),
    /// Clean the cache of compiled code and downloads
    #[command(subcommand)]
    Cache(cache::Command),
    /// Write shell completions or manual pages
    #[command(subcommand)]
    Generate(generate::Command),
}

#[derive(Subcommand)]
enum PluginCommand {
    /// Install a plugin: globally, or into a project with --cwd
    #[command(visible_alias = "i")]
    Install(install::Args),
    /// List the project's and the global plugins, without running them
    List(StoreArgs),
    /// Load plugins, and list what each of them adds
    Inspect(inspect::Args),
    /// List the plugins whose sources have something newer
    Outdated(update::OutdatedArgs),
    /// Update plugins from their sources, and show what changed
    Update(update::Args),
    /// Go back to the version that a plugin replaced
    Rollback(manage::Args),
    /// Remove an installed plugin
    #[command(visible_alias = "remove")]
    Uninstall(manage::Args),
    /// Keep a plugin from loading, here and in Cline
    Disable(manage::Args),
    /// Let a disabled plugin load again
    Enable(manage::Args),
    /// Make a project's plugins what .cline/plugins.lock says
    Sync(sync::Args),
    /// Let a project's own plugins and MCP servers run, until they change
    Trust(trust::Args),
    /// Show a plugin's grants and limits, and what it asks for
    Permissions(permissions::ShowArgs),
    /// Grant a plugin more than the defaults
    Allow(permissions::AllowArgs),
    /// Take back a plugin's grants: those named, or else all
    Revoke(permissions::ChangeArgs),
    /// Set a plugin's memory and time limits, and how its guard fails
    Limit(permissions::LimitArgs),
    /// Write a plugin package to start from
    New(new::Args),
    /// Run a plugin's *.test.ts files
    Test(test::Args),
    /// Check that plugins, as they would be shipped, work in Cline
    Validate(validate::Args),
}

/// A command fails if its work did, or if what it had to say was not `printed`.
fn status(is_ok: bool, printed: ExitCode) -> ExitCode {
    if is_ok { printed } else { ExitCode::FAILURE }
}

pub fn main() -> ExitCode {
    let cli =
        Cli::try_parse().unwrap_or_else(|error| tips::added_to(error, &Cli::command()).exit());
    logging::init();
    match cli.command {
        Command::Call(args) => call::run(args),
        Command::Slash(args) => command::run(args),
        Command::Run(args) => run::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Cache(command) => cache::run(command),
        Command::Generate(command) => generate::run(command, Cli::command()),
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

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::Cli;

    fn commands(command: clap::Command) -> Vec<clap::Command> {
        let below = command.get_subcommands().cloned().flat_map(commands);
        below.chain([command.clone()]).collect()
    }

    #[test]
    fn every_command_and_argument_has_help() {
        Cli::command().debug_assert();
        for command in commands(Cli::command()) {
            assert!(command.get_about().is_some(), "{command}");
            for argument in command.get_arguments() {
                assert!(
                    argument.get_help().is_some(),
                    "{command} {}",
                    argument.get_id()
                );
            }
        }
    }

    #[test]
    fn every_example_in_the_help_is_accepted() {
        for command in commands(Cli::command()) {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            for example in help.lines().filter(|line| line.starts_with("  clinch ")) {
                let error = Cli::try_parse_from(shlex::split(example).unwrap()).err();
                assert!(error.is_none(), "{example}: {error:?}");
            }
        }
    }
}
