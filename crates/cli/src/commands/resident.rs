//! The process of a resident session, which another command starts and nobody types.

use std::ffi::{OsStr, OsString};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex};

use clap::{Args, FromArgMatches};
use clinch_base::files::absolute;
use clinch_base::{Error, ErrorKind, Event, memory};
use clinch_frontends::hook::Responder;
use clinch_frontends::resident::{Address, Events, Resident, Role};
use clinch_sandbox::Grants;
use clinch_session::SessionConfig;
use clinch_store::permissions::Seconds;

use crate::args::session::SessionArgs;
use crate::args::store::finish_interrupted_changes;
use crate::keep::service::Service;
use crate::output::{report, terminal};
use crate::process;
use crate::signals::Signals;

/// It is followed by the resident's record, and the options.
pub const FLAG: &str = "--resident";
/// It is followed by the record, the terms and the idle limit of a resident for `call` and `command`.
pub const COMMANDS_FLAG: &str = "--resident-for-commands";

/// How much is kept of the warnings and output that wait for a client.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

#[derive(clap::Args)]
#[command(mut_arg("audit", |arg| arg.hide(true)), mut_arg("no_prompt", |arg| arg.hide(true)))]
#[command(mut_arg("workspace", |arg| arg.hide_default_value(true).help("The folder that plugins work in [default: the one in the event]")))]
pub struct Options {
    /// End the resident session when it has had no event for this long
    #[arg(long, value_name = "SECONDS", default_value = "1800")]
    idle_timeout: Seconds,
    #[command(flatten)]
    session: SessionArgs,
    #[arg(skip)]
    names_workspace: bool,
}

impl Options {
    pub fn parse(words: &[OsString]) -> Result<Self, Error> {
        let command = Self::augment_args(clap::Command::new("clinch").no_binary_name(true));
        let parsed = command.try_get_matches_from(words).and_then(|matches| {
            let source = matches.value_source("workspace");
            Ok(Self {
                names_workspace: source == Some(clap::parser::ValueSource::CommandLine),
                ..Self::from_arg_matches(&matches)?
            })
        });
        parsed.map_err(|error| {
            let text = error.to_string();
            let summary = text.lines().next().unwrap_or_default();
            let cause = format!(
                "wrong usage: {}; correct the command in the agent's settings",
                summary.trim_start_matches("error: ")
            );
            Error::new(ErrorKind::Configuration, cause)
        })
    }

    pub fn workspace(&self) -> Option<PathBuf> {
        (self.names_workspace).then(|| self.session.workspace.clone())
    }

    /// The same for two commands only if their options mean the same, in whichever folder each runs.
    pub fn identity(&self, words: &[OsString]) -> String {
        let files = self.session.plugins.iter().filter(|it| it.exists());
        let files = Vec::from_iter(files.map(|it| absolute(it)));
        format!("{words:?} {files:?} {:?}", self.session.grants())
    }

    /// Whether other guards may run, or decide otherwise, than with no options.
    fn changes_guards(&self) -> bool {
        let session = &self.session;
        self.names_workspace
            || !session.plugins.is_empty()
            || session.provider.is_some()
            || session.model.is_some()
            || session.grants() != Grants::default()
    }

    fn config(&self, messages: Arc<Mutex<String>>) -> Result<SessionConfig, Error> {
        let (mut config, verbose) = (self.session.config()?, self.session.verbose);
        config.has_built_in_tools = false;
        config.has_servers = false;
        config.host.is_audited = false;
        config.host.listener = Arc::new(move |event| {
            let mut messages = messages.lock().unwrap();
            let is_wanted = verbose || matches!(event, Event::Warning(_));
            if is_wanted && messages.len() < MAX_MESSAGE_BYTES {
                *messages += &(report::event_text(&event, verbose, false) + "\n");
            }
        });
        Ok(config)
    }
}

pub fn command(binary: &Path, address: &Address, options: &[OsString]) -> Command {
    let mut command = Command::new(binary);
    command.arg(FLAG).arg(address.record()).args(options);
    command
}

/// `terms` are as JSON.
pub fn for_commands(binary: &Path, address: &Address, terms: &str, idle_limit: Seconds) -> Command {
    let mut command = Command::new(binary);
    command.arg(COMMANDS_FLAG).arg(address.record()).arg(terms);
    command.arg(f64::from(idle_limit).to_string());
    command
}

/// The process must have done nothing yet.
pub fn run(record: &Path, options: &[OsString]) -> ExitCode {
    conclude(Options::parse(options).and_then(|options| {
        let messages = Arc::<Mutex<String>>::default();
        let take_messages = || take(&mut *messages.lock().unwrap());
        let role = Role::Events(Box::new(Events {
            responder: Responder::new(options.changes_guards()),
            take_messages: &take_messages,
        }));
        serve(
            record,
            options.config(messages.clone())?,
            role,
            options.idle_timeout,
        )
    }))
}

/// The process must have done nothing yet.
pub fn run_for_commands(record: &Path, terms: &OsStr, idle_limit: &OsStr) -> ExitCode {
    conclude(
        Service::new(&terms.to_string_lossy()).and_then(|(service, config)| {
            let idle_limit = idle_limit.to_string_lossy().parse::<Seconds>();
            let idle_limit =
                idle_limit.map_err(|cause| Error::new(ErrorKind::Configuration, cause))?;
            serve(record, config, Role::Commands(&service), idle_limit)
        }),
    )
}

/// The client that started the process reads its standard output.
fn conclude(outcome: Result<(), Error>) -> ExitCode {
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    terminal::print(&error.to_string());
    ExitCode::FAILURE
}

fn serve(
    record: &Path,
    config: SessionConfig,
    role: Role,
    idle_limit: Seconds,
) -> Result<(), Error> {
    memory::return_large_blocks();
    // SAFETY: no thread has started, and no file is open.
    let resident = unsafe { Resident::open(Address::of_file(record), config) }?;
    finish_interrupted_changes();
    let runtime = process::runtime()?;
    let outcome = runtime.block_on(async {
        let mut signals = Signals::listen()?;
        let stop = signals.unless(std::future::pending::<()>());
        resident.serve(role, idle_limit.0, stop).await
    });
    // A load that waits for an install cannot be cancelled, and is not waited for.
    runtime.shutdown_background();
    outcome
}
