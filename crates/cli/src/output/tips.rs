//! Adds to clap's errors the way out of the mistakes that are easiest to make.

use std::env;

use clap::error::{ContextKind, ContextValue, Error, ErrorKind};
use clap::{Arg, Command};

/// A command, a word that other tools have for one of its subcommands, and ours.
const SYNONYMS: [(&str, &str, &str); 4] = [
    ("plugin", "add", "install"),
    ("plugin", "info", "inspect"),
    ("plugin", "init", "new"),
    ("tool", "enable", "reset"),
];

pub fn added_to(mut error: Error, top: &Command) -> Error {
    if let Some(tip) = tip(&error, top) {
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::SuggestedArg);
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}

fn tip(error: &Error, top: &Command) -> Option<String> {
    let typed = |kind| error.get(kind).map(ToString::to_string);
    let command = env::args_os().skip(1).fold(top, |command, word| {
        command.find_subcommand(word).unwrap_or(command)
    });
    match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let (name, parent) = (typed(ContextKind::InvalidSubcommand)?, command.get_name());
            let is_for_plugins = top
                .find_subcommand("plugin")?
                .find_subcommand(&name)
                .is_some();
            if parent == top.get_name() && is_for_plugins {
                return Some(format!("for plugins, it is `clinch plugin {name}`"));
            }
            let (.., meant) = SYNONYMS.iter().find(|it| (it.0, it.1) == (parent, &name))?;
            Some(format!("it is `clinch {parent} {meant}`"))
        }
        ErrorKind::UnknownArgument => {
            let meant = match typed(ContextKind::InvalidArg)?.strip_prefix("--")? {
                "cwd" => "workspace".to_owned(),
                "workspace" => "cwd".to_owned(),
                other => format!("allow-{other}"),
            };
            let mut flags = command.get_arguments().filter_map(Arg::get_long);
            flags
                .any(|flag| flag == meant)
                .then(|| format!("for this command, it is --{meant}"))
        }
        _ => None,
    }
}
