//! `clinch command`

use std::process::ExitCode;

use clinch_base::Error;
use clinch_session::Session;
use clinch_session::commands::CommandReply;
use serde_json::json;

use crate::args::session::SessionArgs;
use crate::keep::{KeepArgs, Work};
use crate::output::absence::Wanted;
use crate::output::{report, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:
  clinch command review src/main.ts")]
pub struct Args {
    /// The command's name, with or without its slash; `clinch plugin inspect` lists them
    name: String,
    /// What would follow the name in a chat. Put `--` before text that starts with a dash
    text: Vec<String>,
    /// Print `{reply, submitPrompt}` as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    keep: KeepArgs,
}

pub fn run(args: Args) -> ExitCode {
    let (name, text) = (args.name.clone(), args.text.join(" "));
    let run =
        async |session: &Session| perform(session, &args.name, &text, args.session.verbose).await;
    let show = |answer: CommandReply| {
        if args.json {
            return terminal::print_json(&answer);
        }
        if let Some(prompt) = &answer.submit_prompt {
            report::note(&format!("the command asks to submit this prompt: {prompt}"));
        }
        let print = |reply: String| terminal::print(&terminal::lines(&reply));
        answer.reply.map_or(ExitCode::SUCCESS, print)
    };
    let outcome = (args.keep).run(&args.session, (Work::Command { name }, &text), run, show);
    outcome.unwrap_or_else(|message| {
        if args.json {
            terminal::print_json(&json!({ "error": message }));
        }
        ExitCode::FAILURE
    })
}

pub async fn perform(
    session: &Session,
    name: &str,
    text: &str,
    verbose: bool,
) -> Result<CommandReply, Error> {
    let reply = session.run_command(name, text).await;
    Wanted::command(name).explain(session, reply, verbose)
}
