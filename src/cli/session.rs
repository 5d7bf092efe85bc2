//! The options that every command which runs plugins has, and the session that they describe.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, io};

use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use super::report;
use crate::{Error, ErrorKind, Session, SessionOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Session options")]
pub struct SessionArgs {
    /// Load only this plugin: a file, a package folder or an installed name (repeatable)
    #[arg(long = "plugin", value_name = "PLUGIN")]
    pub plugins: Vec<PathBuf>,
    /// The folder that plugins work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// The time limit for each of import, setup and every call, in place of the defaults
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The provider that a plugin's `providerIds` are matched against
    #[arg(long, value_name = "ID")]
    provider: Option<String>,
    /// The model that a plugin's `modelIds` are matched against
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// Give plugins every permission. They are not confined yet, so they have that anyway
    #[arg(long)]
    allow_all: bool,
    /// Approve tool calls that need approval
    #[arg(long, short)]
    yes: bool,
    /// Show plugins' output, logs and events, and stack traces
    #[arg(long, short)]
    pub verbose: bool,
}

impl SessionArgs {
    pub fn options(&self) -> Result<SessionOptions, Error> {
        let verbose = self.verbose;
        let mut options = SessionOptions::new(own_binary()?)
            .workspace(&self.workspace)
            .approve_all(self.yes)
            .on_event(move |event| report::event(&event, verbose));
        for plugin in &self.plugins {
            options = options.plugin(plugin);
        }
        if let Some(limit) = self.timeout {
            options = options.timeout(limit);
        }
        if let Some(id) = &self.provider {
            options = options.provider(id);
        }
        if let Some(id) = &self.model {
            options = options.model(id);
        }
        Ok(options)
    }
}

pub fn own_binary() -> Result<PathBuf, Error> {
    env::current_exe().map_err(|error| system_error("cannot find the clinch binary", error))
}

pub fn runtime() -> Result<Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.map_err(|error| system_error("cannot start", error))
}

/// Starts a session, does `work` and closes it. A signal cancels the work, and plugins still get
/// to clean up; a second signal ends that too.
pub fn run(
    options: SessionOptions,
    work: impl AsyncFnOnce(&Session) -> Result<ExitCode, Error>,
) -> Result<ExitCode, Error> {
    runtime()?.block_on(async {
        let listen =
            |kind| signal(kind).map_err(|error| system_error("cannot handle signals", error));
        let (mut interrupt, mut terminate) = (
            listen(SignalKind::interrupt())?,
            listen(SignalKind::terminate())?,
        );
        let mut signalled = async || {
            let kind = tokio::select! {
                _ = interrupt.recv() => SignalKind::interrupt(),
                _ = terminate.recv() => SignalKind::terminate(),
            };
            ExitCode::from(128 + kind.as_raw_value() as u8)
        };
        let session = tokio::select! {
            session = Session::start(options) => session?,
            status = signalled() => return Ok(status),
        };
        let outcome = tokio::select! {
            outcome = work(&session) => outcome,
            status = signalled() => Ok(status),
        };
        tokio::select! {
            () = session.close() => outcome,
            status = signalled() => Ok(status),
        }
    })
}

/// Adds to a "not found" error the plugins that are missing from the session, and why.
pub fn explain<T>(session: &Session, outcome: Result<T, Error>) -> Result<T, Error> {
    let error = match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        other => return other,
    };
    let failures = session.failures().iter().map(Error::to_string);
    let skipped = session
        .not_targeted()
        .iter()
        .map(|(_, manifest)| report::not_targeted(manifest));
    let mut reasons: Vec<_> = failures.chain(skipped).collect();
    if reasons.is_empty() && session.plugins().is_empty() {
        reasons.push(report::NO_PLUGINS.to_owned());
    }
    if reasons.is_empty() {
        return Err(error);
    }
    Err(Error::new(
        ErrorKind::NotFound,
        format!("{error} ({})", reasons.join("; ")),
    ))
}

fn system_error(what: &str, error: io::Error) -> Error {
    Error::new(ErrorKind::Configuration, format!("{what}: {error}"))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const YEAR: f64 = 365.0 * 24.0 * 3600.0;
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.001..=YEAR).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds, from 0.001 to a year")
}
