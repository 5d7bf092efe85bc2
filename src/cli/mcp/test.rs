//! `clinch mcp test`

use std::process::ExitCode;
use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Value, json};

use super::{CommonArgs, Context};
use crate::cli::signals::Signals;
use crate::cli::{report, session, terminal};
use crate::mcp::client::{Client, Host, RemoteTool, tool_name};
use crate::mcp::{Server, registered};
use crate::{Error, ErrorKind};

const SUMMARY_CHARS: usize = 80;

#[derive(clap::Args)]
pub struct Args {
    /// The server, disabled or not [default: all that are enabled]
    name: Option<String>,
    #[command(flatten)]
    common: CommonArgs,
}

type Outcome = Result<Arc<[RemoteTool]>, Error>;

pub fn run(args: Args) -> ExitCode {
    args.common.run(|context| {
        let mut configured = context.read()?;
        match &args.name {
            Some(name) => {
                configured.servers = vec![configured.server(name)?.clone()];
                configured.problems.clear();
            }
            None => configured.servers.retain(|server| !server.is_disabled),
        }
        let (servers, problems) = (configured.servers, configured.problems);
        report::warnings(&problems, false);
        if servers.is_empty() && problems.is_empty() {
            report::note("no MCP server is enabled; add one with `clinch mcp add`");
        }
        session::runtime()?.block_on(async {
            let tests = join_all(servers.iter().map(|server| test(server, context)));
            let outcomes = match Signals::listen()?.unless(tests).await {
                Ok(outcomes) => outcomes,
                Err(status) => return Ok(status),
            };
            let has_passed = problems.is_empty() && outcomes.iter().all(Result::is_ok);
            let results = Vec::from_iter(servers.iter().zip(outcomes));
            let printed = show(&results, &problems, args.common.json);
            Ok(if has_passed {
                printed
            } else {
                ExitCode::FAILURE
            })
        })
    })
}

pub fn host(context: &Context) -> Host {
    Host {
        workspace: context.workspace.clone(),
        cline_dir: context.dirs.cline.clone(),
        warn: Arc::new(|error| report::warnings(&[error], false)),
        on_tools_changed: Arc::new(|| {}),
    }
}

/// An entry that was written for a plugin is held to the plugin's grant.
pub fn confined(server: &Server, context: &Context) -> Result<Server, Error> {
    registered::confined(server, &context.dirs, &session::own_binary()?)
}

pub async fn test(server: &Server, context: &Context) -> Outcome {
    let client = Client::new(confined(server, context)?, host(context));
    let tools = client.tools().await;
    client.close().await;
    tools
}

fn show(results: &[(&Server, Outcome)], problems: &[Error], as_json: bool) -> ExitCode {
    let mut passed = Vec::new();
    for (server, outcome) in results {
        match outcome {
            Ok(tools) => passed.push(text(server, tools)),
            Err(error) => report::error(error, false),
        }
    }
    if as_json {
        return terminal::print_json(&json!({
            "results": Value::from_iter(results.iter().map(result_json)),
            "problems": Value::from_iter(problems.iter().map(error_json)),
        }));
    }
    match passed.is_empty() {
        true => ExitCode::SUCCESS,
        false => terminal::print(&passed.join("\n")),
    }
}

pub fn count(tools: &[RemoteTool]) -> String {
    match tools.len() {
        1 => "1 tool".to_owned(),
        count => format!("{count} tools"),
    }
}

fn text(server: &Server, tools: &[RemoteTool]) -> String {
    let (name, transport) = (&server.name, server.transport.type_name());
    let names = Vec::from_iter(tools.iter().map(|tool| tool_name(name, &tool.name)));
    let width = names.iter().map(String::len).max().unwrap_or_default();
    let rows = names.iter().zip(tools).map(|(name, tool)| {
        let description = tool.definition.get("description").and_then(Value::as_str);
        let summary = description.and_then(|text| text.trim().lines().next());
        format!("  {name:width$}  {:.SUMMARY_CHARS$}", summary.unwrap_or(""))
    });
    let heading = format!("{name} ({transport}): {}", count(tools));
    let lines = [heading].into_iter().chain(rows);
    Vec::from_iter(lines.map(|line| terminal::line(line.trim_end()))).join("\n")
}

fn result_json((server, outcome): &(&Server, Outcome)) -> Value {
    let tool_json = |tool: &RemoteTool| json!({ "name": tool_name(&server.name, &tool.name), "definition": tool.definition });
    let mut result = json!({
        "name": server.name,
        "transportType": server.transport.type_name(),
        "ok": outcome.is_ok(),
    });
    match outcome {
        Ok(tools) => result["tools"] = tools.iter().map(tool_json).collect(),
        Err(error) => result["error"] = error_json(error),
    }
    result
}

fn error_json(error: &Error) -> Value {
    let kind = match error.kind() {
        ErrorKind::Unreachable | ErrorKind::Crashed => "connection",
        ErrorKind::Unauthorized => "authentication",
        ErrorKind::TimedOut => "timeout",
        ErrorKind::Protocol => "protocol",
        _ => "configuration",
    };
    json!({
        "kind": kind,
        "message": error.to_string(),
        "help": error.help(),
        "output": error.details().output,
    })
}
