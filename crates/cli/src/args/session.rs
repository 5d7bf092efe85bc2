//! The options that every command which runs plugins has, and the session that they describe.

use std::collections::BTreeSet;
use std::env;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;

use clinch_base::dirs::Dirs;
use clinch_base::{Error, ErrorKind};
use clinch_host::{HostConfig, Laziness};
use clinch_sandbox::{Grants, Permission};
use clinch_session::{Session, SessionConfig};
use clinch_store::owner::OwnerId;
use clinch_store::permissions::{Limits, Seconds};
use tokio_util::sync::CancellationToken;

use super::debug::DebugArgs;
use super::grants::AllowArgs;
use super::values;
use crate::approval::AtTerminal;
use crate::output::{audit, report, terminal};
use crate::process;
use crate::signals::Signals;

const LAZY_VARIABLE: &str = "CLINCH_LAZY";

#[derive(clap::Args)]
#[command(next_help_heading = "Session options")]
pub struct SessionArgs {
    /// Load only this plugin: a file, a package folder or an installed name (repeatable)
    #[arg(long = "plugin", value_name = "PLUGIN")]
    pub plugins: Vec<PathBuf>,
    /// The folder that plugins work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub workspace: PathBuf,
    /// The time limit for each of import, setup and every call, in place of the defaults
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<Seconds>,
    /// The memory limit for each plugin, with the programs that it starts [default: 1024]
    #[arg(long, value_name = "MIB", value_parser = values::memory())]
    max_memory: Option<u32>,
    /// The provider that a plugin's `providerIds` are matched against
    #[arg(long, value_name = "ID")]
    pub provider: Option<String>,
    /// The model that a plugin's `modelIds` are matched against
    #[arg(long, value_name = "ID")]
    pub model: Option<String>,
    /// Report what plugins touch, and the smallest grant that covers it
    #[arg(long)]
    audit: bool,
    /// Do not offer to grant what a plugin was refused
    #[arg(long)]
    no_prompt: bool,
    /// Approve tool calls that need approval
    #[arg(long, short)]
    yes: bool,
    /// Show plugins' output, logs and events, and stack traces
    #[arg(long, short)]
    pub verbose: bool,
    #[command(flatten)]
    debug: DebugArgs,
    #[command(flatten, next_help_heading = "Grants for this run")]
    allow: AllowArgs,
}

impl SessionArgs {
    pub fn grants(&self) -> Grants {
        self.allow.grants()
    }

    pub fn may_offer_grants(&self) -> bool {
        !self.no_prompt && !self.audit && terminal::can_ask()
    }

    pub fn config(&self) -> Result<SessionConfig, Error> {
        let verbose = self.verbose;
        let host = HostConfig {
            plugins: self.plugins.clone(),
            provider: self.provider.clone(),
            model: self.model.clone(),
            grants: self.allow.grants(),
            limits: Limits {
                max_memory: self.max_memory,
                ..self.timeout.map(Limits::timeouts).unwrap_or_default()
            },
            debugging: self.debug.debugging(),
            listener: Arc::new(move |event| report::event(&event, verbose)),
            is_audited: self.audit,
            laziness: laziness()?,
            ..HostConfig::new(
                process::own_binary()?,
                Dirs::from_environment()?,
                &self.workspace,
            )
        };
        Ok(SessionConfig {
            approves_all: self.yes,
            user: terminal::can_ask().then(|| Arc::new(AtTerminal::default()) as _),
            has_built_in_tools: true,
            has_servers: true,
            ..SessionConfig::new(host)
        })
    }
}

pub fn laziness() -> Result<Laziness, Error> {
    match env::var_os(LAZY_VARIABLE).unwrap_or_default().to_str() {
        Some("" | "on") => Ok(Laziness::On),
        Some("off") => Ok(Laziness::Off),
        _ => {
            let cause = format!("{LAZY_VARIABLE} must be on or off");
            Err(Error::new(ErrorKind::Configuration, cause))
        }
    }
}

/// Starts a session, does `work`, shows its outcome and closes the session. A signal cancels the
/// work, and plugins still get to clean up; a second signal ends that too.
///
/// If a plugin is refused something that the user then grants, it all starts again: a confined
/// process cannot be given more.
pub fn run<T>(
    args: &SessionArgs,
    config: SessionConfig,
    work: impl AsyncFn(&Session) -> Result<T, Error>,
    show: impl FnOnce(T) -> ExitCode,
) -> Result<ExitCode, Error> {
    run_after(BTreeSet::new(), args, config, work, show)
}

/// As [`run`], when those grants have been `offered` already.
pub fn run_after<T>(
    mut offered: BTreeSet<(OwnerId, Permission)>,
    args: &SessionArgs,
    mut config: SessionConfig,
    work: impl AsyncFn(&Session) -> Result<T, Error>,
    show: impl FnOnce(T) -> ExitCode,
) -> Result<ExitCode, Error> {
    let may_ask = args.may_offer_grants();
    process::runtime()?.block_on(async {
        let mut signals = Signals::listen()?;
        loop {
            let log = audit::Log::default();
            config.host.observer = Some(log.observer());
            let session = match signals.unless(Session::start(config.clone())).await {
                Ok(session) => session?,
                Err(status) => return Ok(status),
            };
            let attempt = async {
                let outcome = work(&session).await;
                if may_ask && audit::offer(&log.take(), &mut offered, &mut config.host).await? {
                    return Ok(ControlFlow::Continue(()));
                }
                outcome.map(ControlFlow::Break)
            };
            let outcome = match signals.unless(attempt).await {
                Err(status) => {
                    let again = signals.unless(session.close()).await.err();
                    return Ok(again.unwrap_or(status));
                }
                Ok(Ok(ControlFlow::Continue(()))) => match signals.unless(session.close()).await {
                    Ok(()) => continue,
                    Err(status) => return Ok(status),
                },
                Ok(Ok(ControlFlow::Break(output))) => Ok(show(output)),
                Ok(Err(error)) => Err(error),
            };
            let interruption = signals.unless(session.close()).await.err();
            if args.audit {
                audit::print(&log.take());
            }
            return interruption.map_or(outcome, Ok);
        }
    })
}

/// As [`run`], for work that must not be repeated, so nothing is offered to be granted. A signal
/// only tells the work to wind up; a second one cancels it.
pub fn run_once(
    args: &SessionArgs,
    mut config: SessionConfig,
    work: impl AsyncFnOnce(&Session, CancellationToken) -> Result<ExitCode, Error>,
) -> Result<ExitCode, Error> {
    let log = audit::Log::default();
    config.host.observer = Some(log.observer());
    process::runtime()?.block_on(async {
        let (mut signals, interruption) = (Signals::listen()?, CancellationToken::new());
        let session = match signals.unless(Session::start(config)).await {
            Ok(session) => session?,
            Err(status) => return Ok(status),
        };
        let outcome = {
            let mut work = pin!(work(&session, interruption.clone()));
            match signals.unless(&mut work).await {
                Ok(outcome) => outcome,
                Err(status) => {
                    interruption.cancel();
                    let _ = signals.unless(work).await;
                    Ok(status)
                }
            }
        };
        let late = signals.unless(session.close()).await.err();
        if args.audit {
            audit::print(&log.take());
        }
        late.map_or(outcome, Ok)
    })
}
