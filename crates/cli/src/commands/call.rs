//! `clinch call`

use std::process::ExitCode;

use clinch_base::json::Text;
use clinch_base::protocol::MAX_MESSAGE_MIB;
use clinch_session::{Session, SessionConfig};
use serde_json::json;

use crate::args::session::SessionArgs;
use crate::args::{session, values};
use crate::output::{report, terminal};

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  clinch call get_weather '{"city": "Oslo"}'
  clinch call count_words '{"text": "one two"}' --plugin ./draft.ts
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
}

pub fn run(args: Args) -> ExitCode {
    let verbose = args.session.verbose;
    let input = match read_input(&args.input) {
        Ok(input) => input,
        Err(cause) => return report::misuse(cause),
    };
    let outcome = args.session.config().and_then(|config| {
        let call = async |session: &Session| {
            report::warnings(session.failures(), verbose);
            session::explain(session, session.call_tool(&args.tool, input.clone()).await)
        };
        session::run(
            &args.session,
            SessionConfig {
                validates_input: !args.no_validate,
                expects_call: true,
                ..config
            },
            call,
            |output| terminal::print_json_text(&output),
        )
    });
    outcome.unwrap_or_else(|error| {
        report::error(&error, verbose);
        terminal::print_json(&json!({ "error": error.message() }));
        ExitCode::FAILURE
    })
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
        .or_else(|_| clinch_base::json::parse(&text).map(Text::from))
        .map_err(|cause| format!("the tool's input is not JSON: {cause}{advice}"))
}
