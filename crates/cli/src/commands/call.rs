//! `clinch call`

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clinch_base::Error;
use clinch_base::json::Text;
use clinch_base::protocol::MAX_MESSAGE_MIB;
use clinch_session::{Caller, Session};
use serde_json::json;

use crate::args::session::SessionArgs;
use crate::args::values;
use crate::keep::{KeepArgs, Work};
use crate::output::absence::Wanted;
use crate::output::{report, terminal};

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  clinch call get_weather '{"city": "Oslo"}'
  clinch call count_words '{"text": "one two"}' --plugin ./draft.ts
  clinch call goto_definition '{"file": "a.ts", "line": 3}' --keep
  clinch call run_commands '{"commands": ["ls"]}' --yes"#)]
pub struct Args {
    /// The tool's name, as `clinch tool list` shows it
    tool: String,
    /// The tool's input as JSON, or `-` to read it from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    input: String,
    /// Pass the input on without checking it against the tool's schema
    #[arg(long)]
    no_validate: bool,
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    keep: KeepArgs,
}

pub fn run(args: Args) -> ExitCode {
    let verbose = args.session.verbose;
    let input = match read_input(&args.input) {
        Ok(input) => input,
        Err(cause) => return report::misuse(cause),
    };
    let caller = Caller {
        skips_input_check: args.no_validate,
        ..Caller::default()
    };
    let work = Work::Call {
        tool: args.tool.clone(),
        validates: !args.no_validate,
    };
    let call = async |session: &Session| {
        perform(session, &args.tool, input.clone(), caller.clone(), verbose).await
    };
    let show = |output| terminal::print_json_text(&output);
    let outcome = (args.keep).run(&args.session, (work, input.as_str()), call, show);
    outcome.unwrap_or_else(|message| {
        // A person would read it twice.
        if !(io::stdout().is_terminal() && io::stderr().is_terminal()) {
            terminal::print_json(&json!({ "error": message }));
        }
        ExitCode::FAILURE
    })
}

pub async fn perform(
    session: &Session,
    name: &str,
    input: Text,
    caller: Caller,
    verbose: bool,
) -> Result<Text, Error> {
    let tool = session.find_tool(name).await;
    let call = tool.and_then(|tool| session.begin_call(tool, input, caller));
    Wanted::tool(name)
        .explain(session, call, verbose)?
        .run()
        .await
}

fn read_input(argument: &str) -> Result<Text, String> {
    let text = values::text(argument, "the tool's input", MAX_MESSAGE_MIB)?;
    if text.trim().is_empty() {
        return Ok(json!({}).into());
    }
    let advice = if argument == "-" {
        ""
    } else {
        r#"; quote it for the shell, as in '{"key": "value"}'"#
    };
    serde_json::from_str(&text)
        .or_else(|_| {
            let value = clinch_base::json::parse(&text).map_err(|cause| cause.to_string())?;
            Text::try_of(&value).map_err(|cause| cause.to_string())
        })
        .map_err(|cause| format!("the tool's input is not JSON: {cause}{advice}"))
}
