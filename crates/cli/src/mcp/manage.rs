//! `clinch mcp add`, `edit`, `remove`, `enable` and `disable`

use std::process::ExitCode;

use clinch_base::Error;
use clinch_mcp::settings::{Change, Standing, Target, transport_json};
use clinch_mcp::{Source, Transport};
use serde_json::json;

use super::fields::FieldArgs;
use super::{CommonArgs, Context, Scope, fields, wizard};
use crate::{report, terminal};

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

/// What was done, and how the server stands now.
pub struct Outcome {
    name: String,
    /// A verb in the past tense.
    status: &'static str,
    source: Source,
    transport: Option<Transport>,
    warnings: Vec<String>,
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

impl Context {
    pub(super) fn add(
        &self,
        name: &str,
        scope: Scope,
        mut change: Change,
        may_replace: bool,
    ) -> Result<Outcome, Error> {
        fields::anchor_folder(&mut change, scope);
        self.carry_out(name, scope.source(self), "installed", |target| {
            target.add(&change, may_replace)
        })
    }

    pub(super) fn change(
        &self,
        name: &str,
        source: Source,
        mut change: Change,
    ) -> Result<Outcome, Error> {
        fields::anchor_folder(&mut change, Scope::of(&source));
        self.carry_out(name, source, "updated", |target| target.change(&change))
    }

    pub(super) fn set_disabled(
        &self,
        name: &str,
        source: Source,
        is_disabled: bool,
    ) -> Result<Outcome, Error> {
        let change = Change {
            is_disabled: Some(is_disabled),
            ..Change::default()
        };
        let status = if is_disabled { "disabled" } else { "enabled" };
        self.carry_out(name, source, status, |target| target.change(&change))
    }

    pub(super) fn remove(&self, name: &str, source: Source) -> Result<Outcome, Error> {
        self.carry_out(name, source, "uninstalled", |target| target.remove())
    }

    fn carry_out(
        &self,
        name: &str,
        source: Source,
        status: &'static str,
        action: impl FnOnce(&Target) -> Result<(), Error>,
    ) -> Result<Outcome, Error> {
        let dirs = &self.dirs;
        let target = Target { dirs, source, name };
        action(&target)?;

        let (configured, mut transport, mut warnings) = (self.read()?, None, Vec::new());
        for (file, entry) in configured.entries().filter(|(_, entry)| entry.name == name) {
            let path = file.path.display();
            if file.source != target.source {
                warnings.push(match entry.standing {
                    Standing::InForce => format!("clinch uses the server of this name in {path}"),
                    _ => format!("{path} has a server of this name too, which clinch does not use"),
                });
                continue;
            }
            warnings.extend(file.notes(entry));
            if entry.standing == Standing::Untrusted {
                warnings.push(
                    "it is not trusted; read the file, then run `clinch plugin trust`".to_owned(),
                );
            }
            match &entry.server {
                Ok(server) => {
                    transport = Some(server.transport.clone());
                    warnings.extend(server.owner.iter().map(|owner| {
                        format!(
                            "it belongs to plugin {:?}, whose next update may undo this",
                            owner.plugin_name
                        )
                    }));
                }
                Err(error) => warnings.push(error.to_string()),
            }
        }
        let edited = configured
            .files
            .iter()
            .filter(|file| file.source == target.source);
        warnings.extend(edited.filter_map(|file| Some(file.cline_rejection()?.to_string())));
        Ok(Outcome {
            name: name.to_owned(),
            status,
            source: target.source,
            transport,
            warnings,
        })
    }
}

impl Outcome {
    pub fn warn(&self) {
        self.warnings.iter().for_each(|text| report::note(text));
    }

    pub fn text(&self) -> String {
        let (first, rest) = self.status.split_at(1);
        let path = self.source.path().unwrap_or("".as_ref()).display();
        terminal::line(&format!(
            "{}{rest} MCP server {} ({path})",
            first.to_uppercase(),
            self.name
        ))
    }
}
