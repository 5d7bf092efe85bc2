//! `clinch mcp add`, `edit`, `remove`, `enable` and `disable`

use std::process::ExitCode;

use clinch_base::Error;
use clinch_mcp::Source;
use clinch_mcp::settings::{Change, transport_json};
use serde_json::json;

use super::context::{CommonArgs, Context, Scope};
use super::edits::Outcome;
use super::fields::FieldArgs;
use super::{fields, wizard};
use crate::output::{report, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The server's name
    name: String,
    /// The settings file to change [default: the one that the server is from; for `add`, cline]
    #[arg(long)]
    scope: Option<Scope>,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clinch mcp add docs https://example.com/mcp
  clinch mcp add notes --env LOG=debug -- notes-mcp --stdio")]
pub struct AddArgs {
    #[command(flatten)]
    server: Args,
    #[command(flatten)]
    fields: FieldArgs,
    /// Replace a server of that name
    #[arg(long)]
    force: bool,
    /// Ask nothing: fail if neither a URL nor a command is given
    #[arg(long)]
    yes: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:
  clinch mcp edit docs --timeout 120 --auto-approve search,fetch")]
pub struct EditArgs {
    #[command(flatten)]
    server: Args,
    #[command(flatten)]
    fields: FieldArgs,
    /// Remove a header (repeatable)
    #[arg(long, value_name = "NAME")]
    unset_header: Vec<String>,
    /// Remove a variable (repeatable)
    #[arg(long, value_name = "NAME")]
    unset_env: Vec<String>,
    /// Make these tools need approval again
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    no_auto_approve: Vec<String>,
}

pub fn add(args: AddArgs) -> ExitCode {
    let Args {
        name,
        scope,
        common,
    } = &args.server;
    let change = match args.fields.change() {
        Ok(change) => change,
        Err(cause) => return report::misuse(cause),
    };
    if change.command.is_some() || change.url.is_some() {
        let scope = scope.unwrap_or(Scope::Cline);
        return args
            .server
            .run(|context| context.add(name, scope, change, args.force));
    }
    if args.yes || common.json || !terminal::can_ask() {
        return report::misuse("give the server's URL, or its command after `--`");
    }
    common.run(|context| wizard::finish_adding(context, name, *scope, change, args.force))
}

pub fn edit(args: EditArgs) -> ExitCode {
    let mut change = match args.fields.edit() {
        Ok(change) => change,
        Err(cause) => return report::misuse(cause),
    };
    change
        .headers
        .splice(..0, args.unset_header.into_iter().map(|name| (name, None)));
    change
        .env
        .splice(..0, args.unset_env.into_iter().map(|name| (name, None)));
    change
        .auto_approve
        .extend(fields::tools(&args.no_auto_approve, false));
    if change == Change::default() {
        return report::misuse("say what to change; `clinch mcp edit --help` lists the flags");
    }
    let server = &args.server;
    server.run(|context| context.change(&server.name, server.source(context)?, change))
}

pub fn set_disabled(args: Args, is_disabled: bool) -> ExitCode {
    args.run(|context| context.set_disabled(&args.name, args.source(context)?, is_disabled))
}

pub fn remove(args: Args) -> ExitCode {
    args.run(|context| context.remove(&args.name, args.source(context)?))
}

impl Args {
    fn source(&self, context: &Context) -> Result<Source, Error> {
        let mut configured = context.read()?;
        configured.files.retain(|file| {
            self.scope
                .is_none_or(|scope| scope == Scope::of(&file.source))
        });
        Ok(configured.find(&self.name)?.0.source.clone())
    }

    fn run(&self, work: impl FnOnce(&Context) -> Result<Outcome, Error>) -> ExitCode {
        self.common.run(|context| {
            let outcome = work(context)?;
            if !self.common.json {
                outcome.warn();
                return Ok(terminal::print(&outcome.text()));
            }
            let mut fields = json!({ "name": outcome.name, "status": outcome.status });
            match &outcome.transport {
                Some(transport) => {
                    fields["transport"] = transport_json(&transport.masked());
                    fields["warnings"] = outcome.warnings.into();
                }
                None => outcome.warn(),
            }
            Ok(terminal::print_json_line(&fields))
        })
    }
}
