//! Slash commands.

use std::collections::HashSet;

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::protocol::{Command, Request};
use clinch_base::text::command_name;
use clinch_host::Plugin;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Session;

/// What a slash command answered. Both parts are trimmed, and absent if that leaves nothing.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandReply {
    /// For the user to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    /// For the client to submit to the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submit_prompt: Option<String>,
}

impl Session {
    /// Each command by its listed name. Of two with one name, the first counts.
    pub fn commands(&self) -> Vec<(String, &Plugin, &Command)> {
        let mut names = HashSet::new();
        let commands = self.enabled_plugins().flat_map(|plugin| {
            let commands = plugin.contributions.commands.iter();
            commands.map(move |command| (command_name(&command.name), plugin, command))
        });
        commands
            .filter(|(name, ..)| !name.is_empty() && !name.contains(char::is_whitespace))
            .filter(|(name, ..)| names.insert(name.clone()))
            .collect()
    }

    /// Runs the first command of that name. Case and leading slashes do not matter.
    pub async fn run_command(&self, name: &str, input: &str) -> Result<CommandReply, Error> {
        let (wanted, commands) = (command_name(name), self.commands());
        let Some((_, plugin, command)) = commands.iter().find(|(name, ..)| *name == wanted) else {
            let known = commands.iter().map(|(name, ..)| name.as_str());
            return Err(Error::not_found(
                format!("there is no command {wanted:?}"),
                &wanted,
                known,
            ));
        };

        let request = Request::Command {
            name: &command.name,
            input: input.trim(),
        };
        let result: Value = plugin.worker.call(Phase::Command(wanted), request).await?;
        let text =
            |value: &Value| Some(value.as_str()?.trim().to_owned()).filter(|text| !text.is_empty());
        Ok(CommandReply {
            reply: text(&result).or_else(|| text(&result["reply"])),
            submit_prompt: text(&result["submitPrompt"]),
        })
    }
}
