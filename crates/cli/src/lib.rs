//! The command line: the only layer that prints.

mod approval;
mod args;
mod commands;
mod elicitation;
mod keep;
mod logging;
mod output;
mod process;
mod signals;

use std::env;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clinch_base::memory;

use self::commands::{
    cache, call, cline, command, config, connect, doctor, generate, hook, jobs, log, mcp, plugin,
    resident, run, secrets, serve, tool,
};
use self::output::tips;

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
    Plugin(plugin::Command),
    /// Call a plugin's, an MCP server's or a built-in tool, and print its result as JSON
    Call(call::Args),
    /// Run a plugin's slash command, and print its reply
    #[command(name = "command")]
    Slash(command::Args),
    /// Have a model carry out a prompt, with the plugins and all the tools
    Run(run::Args),
    /// Offer the plugins to any MCP client
    Serve(serve::Args),
    /// Answer another agent's hook event from the plugins' rules and guards
    Hook(hook::Args),
    /// Start your own Cline, with its plugins confined by clinch
    Cline(cline::Args),
    /// Put the plugins, with their guards, in force under another agent
    Connect(connect::Args),
    /// Undo `connect`
    Disconnect(connect::Args),
    /// List tools, and choose which of them need approval
    #[command(subcommand)]
    Tool(tool::Command),
    /// Add, change and test MCP servers; with no command, start a wizard
    Mcp(mcp::Args),
    /// Show the MCP servers, plugins and tools that are configured, in Cline's formats
    Config(config::Args),
    /// Show what plugins have done: calls, decisions, refusals, programs, hosts and files
    Log(log::Args),
    /// List resident sessions, and the jobs that plugins have left running
    Ps(jobs::ListArgs),
    /// End resident sessions, and the jobs that plugins have left running
    Stop(jobs::StopArgs),
    /// Choose whether `call` and `command` leave plugins running for the next call
    Keep(commands::keep::Args),
    /// Choose more files to keep from plugins, besides .env, private keys and the like
    #[command(subcommand)]
    Secrets(secrets::Command),
    /// Show where things are kept, how well plugins are confined, and what is damaged
    Doctor(doctor::Args),
    /// Clean the cache of compiled code and downloads
    #[command(subcommand)]
    Cache(cache::Command),
    /// Write shell completions or manual pages
    #[command(subcommand)]
    Generate(generate::Command),
}

/// The commands that scripts run in a loop. Building the others' parsers would be much of their time.
#[derive(Parser)]
enum Frequent {
    Call(call::Args),
    Command(command::Args),
}

impl Command {
    /// Help and mistakes are left to the whole parser.
    fn parse() -> Self {
        match Frequent::try_parse() {
            Ok(Frequent::Call(args)) => Self::Call(args),
            Ok(Frequent::Command(args)) => Self::Slash(args),
            Err(_) => {
                let exit = |error| tips::added_to(error, &Cli::command()).exit();
                Cli::try_parse().unwrap_or_else(exit).command
            }
        }
    }
}

pub fn main() -> ExitCode {
    // An agent waits for these two, and building every command's parser takes longer than an event.
    match &*Vec::from_iter(env::args_os().skip(1)) {
        [command, words @ ..] if command == hook::NAME => hook::answer_if_asked(words),
        [flag, record, options @ ..] if flag == resident::FLAG => {
            return resident::run(record.as_ref(), options);
        }
        [flag, record, terms, idle_limit] if flag == resident::COMMANDS_FLAG => {
            return resident::run_for_commands(record.as_ref(), terms, idle_limit);
        }
        _ => {}
    }
    let command = Command::parse();
    logging::init();
    memory::return_large_blocks();
    args::store::finish_interrupted_changes();
    match command {
        Command::Call(args) => call::run(args),
        Command::Slash(args) => command::run(args),
        Command::Run(args) => run::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Hook(args) => hook::run(args),
        Command::Log(args) => log::run(args),
        Command::Ps(args) => jobs::list(args),
        Command::Stop(args) => jobs::stop(args),
        Command::Keep(args) => commands::keep::run(args),
        Command::Secrets(command) => secrets::run(command),
        Command::Doctor(args) => doctor::run(args),
        Command::Cache(command) => cache::run(command),
        Command::Generate(command) => generate::run(command, Cli::command()),
        Command::Tool(command) => tool::run(command),
        Command::Cline(args) => cline::run(args),
        Command::Connect(args) => connect::connect(args),
        Command::Disconnect(args) => connect::disconnect(args),
        Command::Plugin(command) => plugin::run(command),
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
