//! Adds to clap's errors the way out of the mistakes that are easiest to make.

use clap::Subcommand;
use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

use super::PluginCommand;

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
    let tip = match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let name = typed(ContextKind::InvalidSubcommand)?;
            let is_for_plugins = PluginCommand::has_subcommand(&name);
            return is_for_plugins.then(|| format!("for plugins, it is `clinch plugin {name}`"));
        }
        ErrorKind::UnknownArgument => match typed(ContextKind::InvalidArg)?.as_str() {
            "--cwd" => "commands that run plugins or servers name their folder with --workspace",
            "--workspace" => "commands that manage plugins name their project with --cwd",
            _ => return None,
        },
        _ => return None,
    };
    Some(tip.to_owned())
}
