//! `clinch mcp login`

use std::process::ExitCode;

use clinch_mcp::client::log_in;
use serde_json::json;

use super::context::CommonArgs;
use super::test;
use crate::output::format::counted;
use crate::output::{report, terminal};
use crate::signals;

#[derive(clap::Args)]
pub struct Args {
    /// The server's name
    name: String,
    /// Only print the address at which to log in
    #[arg(long)]
    no_browser: bool,
    /// Ask for this scope too (repeatable)
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    #[command(flatten)]
    common: CommonArgs,
}

pub fn run(args: Args) -> ExitCode {
    let visit = |page: &str| {
        let page = terminal::line(page);
        terminal::eprint(&format!("To log in, open this address:\n{page}"));
        if !args.no_browser && open::that_detached(&page).is_err() {
            report::note("no browser could be started");
        }
    };
    args.common.run(|context| {
        let server = context.confined(context.read()?.server(&args.name)?)?;
        let work = async {
            let path = log_in(&server, &context.client_context(), &args.scopes, visit).await?;
            // The login stands even if something else is wrong.
            let tools = test::test(&server, context).await;
            if let Err(error) = &tools {
                report::warning(error, false);
            }
            if args.common.json {
                let outcome = json!({ "name": server.name, "status": "authorized", "path": path });
                return Ok(terminal::print_json_line(&outcome));
            }
            let count = tools.map(|tools| format!(", which has {}", counted(tools.len(), "tool")));
            let text = format!(
                "Logged in to {:?}{}",
                server.name,
                count.unwrap_or_default()
            );
            Ok(terminal::print(&terminal::line(&text)))
        };
        signals::interruptible(work)
    })
}
