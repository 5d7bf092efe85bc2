//! `clinch call`

use std::io::{self, Read};
use std::process::ExitCode;

use serde_json::{Value, json};

use super::session::{self, SessionArgs};
use super::{USAGE, report, terminal};
use crate::protocol::{MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB};
use crate::{Error, ErrorKind, Session};

#[derive(clap::Args)]
pub struct Args {
    /// The tool's name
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
        Err(cause) => {
            report::error(&Error::new(ErrorKind::Configuration, cause), verbose);
            return ExitCode::from(USAGE);
        }
    };
    let outcome = args.session.options().and_then(|options| {
        let call = async |session: &Session| {
            report::warnings(session.failures(), verbose);
            session::explain(session, session.call_tool(&args.tool, input.clone()).await)
        };
        session::run(
            &args.session,
            options.validate_input(!args.no_validate),
            call,
            |output| terminal::print_json(&output),
        )
    });
    outcome.unwrap_or_else(|error| {
        report::error(&error, verbose);
        terminal::print_json(&json!({ "error": error.message() }));
        ExitCode::FAILURE
    })
}

fn read_input(argument: &str) -> Result<Value, String> {
    let text =
        match argument {
            "-" => io::read_to_string(io::stdin().take(MAX_MESSAGE_BYTES as u64 + 1)).map_err(
                |error| format!("cannot read the tool's input from standard input: {error}"),
            )?,
            _ => argument.to_owned(),
        };
    if text.len() > MAX_MESSAGE_BYTES {
        return Err(format!(
            "the tool's input is over the limit of {MAX_MESSAGE_MIB} MiB"
        ));
    }
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        return Ok(json!({}));
    }
    let advice = if argument == "-" {
        ""
    } else {
        r#"; quote it for the shell, as in '{"key": "value"}'"#
    };
    crate::json::parse(&text)
        .map_err(|cause| format!("the tool's input is not JSON: {cause}{advice}"))
}
