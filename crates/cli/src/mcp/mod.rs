//! `clinch mcp`

mod exec;
mod fields;
pub mod list;
mod login;
mod manage;
mod restart;
mod test;
mod wizard;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_host::workspace;
use clinch_mcp::client::Host;
use clinch_mcp::settings::Configured;
use clinch_mcp::{Server, Source, registered, settings};
use clinch_store::permissions::PermissionStore;

use super::{process, report};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The project, for the servers in its .cline/mcp.json
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the configured servers, without starting them
    List(CommonArgs),
    /// Add a server
    #[command(visible_alias = "install")]
    Add(manage::AddArgs),
    /// Connect to a server, or to each, and list its tools
    Test(test::Args),
    /// Log in to a remote server, with OAuth
    Login(login::Args),
    /// Change a server, and keep the rest of its entry
    Edit(manage::EditArgs),
    /// Remove a server
    #[command(visible_alias = "uninstall")]
    Remove(manage::Args),
    /// Keep a server from being used
    Disable(manage::Args),
    /// Let a disabled server be used again
    Enable(manage::Args),
    /// Have each running `clinch serve` connect to a server again
    Restart(restart::Args),
    /// Run a stdio server that a plugin registers, confined, on standard input and output
    Exec(exec::Args),
}

/// `--cwd` would be taken for a server's own folder, so the project is `--workspace`.
#[derive(clap::Args)]
pub struct CommonArgs {
    /// The project, for the servers in its .cline/mcp.json
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Scope {
    /// Cline's settings file, the only one that Cline reads
    Cline,
    /// ~/.cline/mcp.json
    User,
    /// The project's .cline/mcp.json
    Project,
}

/// Where the settings are.
pub struct Context {
    dirs: Dirs,
    workspace: PathBuf,
}

pub fn run(args: Args) -> ExitCode {
    let Some(command) = args.command else {
        let common = CommonArgs {
            workspace: args.workspace,
            json: false,
        };
        return common.run(wizard::run);
    };
    match command {
        Command::List(args) => list::run(args),
        Command::Add(args) => manage::add(args),
        Command::Edit(args) => manage::edit(args),
        Command::Remove(args) => manage::remove(args),
        Command::Enable(args) => manage::set_disabled(args, false),
        Command::Disable(args) => manage::set_disabled(args, true),
        Command::Exec(args) => exec::run(args),
        Command::Restart(args) => restart::run(args),
        Command::Test(args) => test::run(args),
        Command::Login(args) => login::run(args),
    }
}

impl CommonArgs {
    /// Does `work`, and reports its failure in the form that was asked for.
    fn run(&self, work: impl FnOnce(&Context) -> Result<ExitCode, Error>) -> ExitCode {
        let outcome = Dirs::from_environment().and_then(|dirs| {
            let workspace = workspace::check(&self.workspace)?;
            work(&Context { dirs, workspace })
        });
        report::conclude(outcome, self.json)
    }
}

impl Context {
    /// The settings as they are now.
    fn read(&self) -> Result<Configured, Error> {
        let permissions = PermissionStore::read(&self.dirs.cline)?;
        Ok(settings::read(&self.dirs, &self.workspace, &permissions))
    }

    fn host(&self) -> Host {
        Host {
            workspace: self.workspace.clone(),
            cline_dir: self.dirs.cline.clone(),
            warn: Arc::new(|error| report::warning(&error, false)),
            on_tools_changed: Arc::new(|| {}),
        }
    }

    /// An entry that was written for a plugin is held to the plugin's grant.
    fn confined(&self, server: &Server) -> Result<Server, Error> {
        registered::confined(server, &self.dirs, &process::own_binary()?)
    }
}

impl Scope {
    fn of(source: &Source) -> Self {
        match source {
            Source::Cline(_) | Source::Plugin(_) => Self::Cline,
            Source::User(_) => Self::User,
            Source::Project(_) => Self::Project,
        }
    }

    fn source(self, context: &Context) -> Source {
        let wanted = match self {
            Self::Cline => Source::Cline(context.dirs.mcp_settings.clone()),
            Self::User => Source::User(context.dirs.user_mcp()),
            Self::Project => Source::Project(settings::project::path(&context.workspace)),
        };
        settings::first_name_for(wanted, &context.dirs)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Cline => "cline",
            Self::User => "user",
            Self::Project => "project",
        }
    }
}
