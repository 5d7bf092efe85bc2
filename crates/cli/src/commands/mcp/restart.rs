//! `clinch mcp restart`

use std::process::ExitCode;

use clinch_base::{Error, ErrorKind};
use clinch_frontends::serve::control;
use clinch_frontends::serve::control::Restart;
use serde_json::json;

use super::context::{CommonArgs, Context};
use crate::output::format::counted;
use crate::output::report::status;
use crate::output::terminal::line;
use crate::output::{report, terminal};
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    /// The server's name
    name: String,
    #[command(flatten)]
    common: CommonArgs,
}

pub fn run(args: Args) -> ExitCode {
    args.common.run(|context| restart(&args, context))
}

fn restart(Args { name, common }: &Args, context: &Context) -> Result<ExitCode, Error> {
    let restarted = process::runtime()?.block_on(control::restart(&context.dirs.cline, name));
    // The name is checked only now, since a running `serve` may have the server from another
    // project's file.
    if restarted.is_empty() {
        let servers = context.read()?.servers;
        if !servers.iter().any(|server| server.name == *name) {
            let known = servers.iter().map(|server| server.name.as_str());
            return Err(Error::not_found(
                format!("there is no MCP server {name:?}"),
                name,
                known,
            ));
        }
        report::note("no running `clinch serve` uses it, and every other command connects afresh");
    }
    let mut printed = ExitCode::SUCCESS;
    for Restart { pid, tools, error } in &restarted {
        if let Some(error) = error {
            let cause = format!("in process {pid}: {error}");
            report::error(&Error::new(ErrorKind::Configuration, cause), false);
        } else if let Some(count) = tools.filter(|_| !common.json) {
            let tools = counted(count, "tool");
            printed = terminal::print(&line(&format!(
                "Restarted {name} in process {pid}, with {tools}"
            )));
        }
    }
    if common.json {
        printed = terminal::print_json_line(&json!({ "name": name, "restarted": restarted }));
    }
    Ok(status(
        restarted.iter().all(|it| it.error.is_none()),
        printed,
    ))
}
