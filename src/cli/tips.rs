//! Adds to clap's errors the way out of the mistakes that are easiest to make.

use std::env;

use clap::error::{ContextKind, ContextValue, Error, ErrorKind};
use clap::{CommandFactory, Subcommand};

use super::{Cli, PluginCommand};

pub fn added_to(mut error: Error) -> Error {
    if let Some(tip) = tip(&error) {
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}

fn tip(error: &Error) -> Option<String> {
    let typed = |kind| error.get(kind).map(ToString::to_string);
    let top = Cli::command();
    let command = env::args_os().skip(1).fold(&top, |command, word| {
        command.find_subcommand(word).unwrap_or(command)
    });
    match error.kind() {
        ErrorKind::InvalidSubcommand if command.get_name() == top.get_name() => {
            let name = typed(ContextKind::InvalidSubcommand)?;
            let is_for_plugins = PluginCommand::has_subcommand(&name);
            is_for_plugins.then(|| format!("for plugins, it is `clinch plugin {name}`"))
        }
        ErrorKind::UnknownArgument => {
            let other = match typed(ContextKind::InvalidArg)?.as_str() {
                "--cwd" => "workspace",
                "--workspace" => "cwd",
                _ => return None,
            };
            let has_it = command
                .get_arguments()
                .any(|it| it.get_long() == Some(other));
            has_it.then(|| format!("this command names its folder with --{other}"))
        }
        _ => None,
    }
}
