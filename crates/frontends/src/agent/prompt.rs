//! What the model is told: the user's prompt, its instructions, and its tools.

use std::env::consts::OS;

use clinch_base::Error;
use clinch_base::files::real_path;
use clinch_base::text::command_name;
use clinch_session::commands::CommandReply;
use clinch_session::{Session, Tool, ToolSource};
use clinch_tools::BuiltIn;
use serde_json::json;

/// A prompt that starts `/name` is for the command of that name, or else the skill.
pub async fn expand(session: &Session, prompt: &str) -> Result<CommandReply, Error> {
    let submit = |prompt: &str| CommandReply {
        reply: None,
        submit_prompt: Some(prompt.trim().to_owned()),
    };
    let (word, rest) = prompt
        .split_once(char::is_whitespace)
        .unwrap_or((prompt, ""));
    // `/etc/hosts` is no command.
    let is_name = |name: &&str| !name.is_empty() && !name.contains('/');
    let Some(name) = word.strip_prefix('/').filter(is_name).map(command_name) else {
        return Ok(submit(prompt));
    };

    let commands = session.commands().into_iter().map(|(name, ..)| name);
    let commands: Vec<_> = commands.collect();
    if commands.contains(&name) {
        return session.run_command(&name, rest).await;
    }
    let skills = session.all_skills().iter();
    let skills: Vec<_> = skills.map(|skill| command_name(&skill.name)).collect();
    if skills.contains(&name) {
        let input = json!({ "skill": name, "args": rest });
        let text = session
            .call_tool(BuiltIn::Skills.name(), input.into())
            .await?
            .to_value();
        return Ok(submit(text.as_str().unwrap_or(prompt)));
    }
    let cause = format!("there is no command or skill {name:?}");
    let known = commands.iter().chain(&skills).map(String::as_str);
    let help = "to send the prompt as it is, start it with a space";
    Err(Error::not_found(cause, &name, known).with_help(help.to_owned()))
}

pub fn system(session: &Session, rules: &[String]) -> String {
    let own = format!(
        "You are a coding agent, run once from a command line on {OS}. The workspace is {}.\n\
         Carry out the user's request with the tools that you are given. Read before you change \
         anything, change no more than the request needs, and check the result where you can. If a \
         tool call is refused, do not look for a way round; say what you could not do. When you have \
         finished, answer briefly and call no tool.",
        real_path(session.workspace()).display()
    );
    [&[own], rules].concat().join("\n\n")
}

/// Returns the session's tools, without the built-in ones that would be of no use.
pub fn tools(session: &Session, model: &str) -> Vec<Tool> {
    let mut tools = session.tools();
    // OpenAI's models are trained on patches.
    let (wanted, other) = match ["gpt", "codex"].iter().any(|word| model.contains(word)) {
        true => (BuiltIn::ApplyPatch, BuiltIn::Editor),
        false => (BuiltIn::Editor, BuiltIn::ApplyPatch),
    };
    let has_wanted = tools.iter().any(|tool| tool.name() == wanted.name());
    tools.retain(|tool| match tool.source() {
        ToolSource::BuiltIn(BuiltIn::AskQuestion) => session.has_user(),
        ToolSource::BuiltIn(BuiltIn::Skills) => !session.all_skills().is_empty(),
        ToolSource::BuiltIn(tool) => !(has_wanted && *tool == other),
        _ => true,
    });
    tools
}
