//! `call` and `command` in a resident session.
//!
//! The resident runs the same code as a command does by itself (`service`), and writes and asks
//! through the command's process (`client`). That then prints the result.

mod audience;
mod client;
pub mod service;
mod terms;

use std::collections::BTreeSet;
use std::process::ExitCode;

use clinch_base::{Error, ErrorKind};
use clinch_host::Laziness;
use clinch_sandbox::{Grants, Permission};
use clinch_session::{Session, SessionConfig};
use clinch_store::keep::Keep;
use clinch_store::owner::OwnerId;
use clinch_store::permissions::Seconds;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use self::terms::Terms;
use crate::args::session::{self, SessionArgs};
use crate::output::report;
use crate::process;

#[derive(clap::Args)]
#[command(next_help_heading = "Resident session")]
pub struct KeepArgs {
    /// Leave the plugins running, with their state, for the next call; `clinch stop` ends them
    #[arg(long, overrides_with = "no_keep", conflicts_with_all = ["audit", "inspect", "inspect_brk"])]
    keep: bool,
    /// Start the plugins afresh, whatever `clinch keep` has stored
    #[arg(long, overrides_with = "keep")]
    no_keep: bool,
    /// End a resident session that this call starts when it has had no call for this long
    #[arg(long, value_name = "SECONDS", default_value = "1800")]
    idle_timeout: Seconds,
}

/// What the user has asked for. Its input travels apart from it.
#[derive(Clone, Serialize, Deserialize)]
pub enum Work {
    Call { tool: String, validates: bool },
    Command { name: String },
}

/// The work, and the options that may differ between the calls of one session.
#[derive(Serialize, Deserialize)]
struct Details {
    work: Work,
    is_approved: bool,
    is_verbose: bool,
    may_offer_grants: bool,
    offered: BTreeSet<(OwnerId, Permission)>,
}

#[derive(Serialize, Deserialize)]
enum Ending {
    Output(Box<RawValue>),
    /// The message of an error, which has been reported.
    Failure(String),
    /// The user has granted something, so the work is to be done again.
    Again {
        /// The grants for this time only, which a resident must not have.
        unstored: Vec<(OwnerId, Grants)>,
        offered: BTreeSet<(OwnerId, Permission)>,
    },
}

impl Work {
    /// The command's name, which the log has.
    fn name(&self) -> &'static str {
        match self {
            Self::Call { .. } => "call",
            Self::Command { .. } => "command",
        }
    }
}

impl KeepArgs {
    /// As [`session::run`], but in a resident session if that is wanted. `fresh` does the `work` in
    /// this process. An error is reported, and its message returned.
    pub fn run<T: DeserializeOwned>(
        &self,
        args: &SessionArgs,
        (work, input): (Work, &str),
        fresh: impl AsyncFn(&Session) -> Result<T, Error>,
        show: impl FnOnce(T) -> ExitCode,
    ) -> Result<ExitCode, String> {
        let attempt = || {
            let mut config = args.config()?;
            config.host.agent = Some(work.name().to_owned());
            config.host.laziness = config.host.laziness.min(Laziness::AmongSeveral);
            config.expects_call = matches!(
                work,
                Work::Call {
                    validates: true,
                    ..
                }
            );
            let mut details = Details {
                work,
                is_approved: config.approves_all,
                is_verbose: args.verbose,
                may_offer_grants: args.may_offer_grants(),
                offered: BTreeSet::new(),
            };
            while config.host.plugin_grants.is_empty() && self.is_wanted(&config)? {
                match client::ask(&config, self.idle_timeout, &details, input)? {
                    Err(interruption) => return Ok(Ok(interruption)),
                    Ok(Ending::Failure(message)) => return Ok(Err(message)),
                    Ok(Ending::Output(output)) => return Ok(Ok(show(parse(output.get())?))),
                    Ok(Ending::Again { unstored, offered }) => {
                        (config.host.plugin_grants, details.offered) = (unstored, offered);
                    }
                }
            }
            session::run_after(details.offered, args, config, fresh, show).map(Ok)
        };
        attempt().unwrap_or_else(|error| {
            report::error(&error, args.verbose);
            Err(error.message())
        })
    }

    fn is_wanted(&self, SessionConfig { host, .. }: &SessionConfig) -> Result<bool, Error> {
        if self.no_keep || host.is_audited || host.debugging.is_some() {
            return Ok(false);
        }
        if process::is_in_ci() {
            if self.keep {
                report::note(
                    "--keep is ignored, so that nothing stays behind in CI; to keep the plugins all the same, set CI=false",
                );
            }
            return Ok(false);
        }
        Ok(self.keep || Keep::read(&host.dirs.cline)?.is_on_in(&host.workspace))
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(garbled)
}

fn garbled(error: serde_json::Error) -> Error {
    let cause =
        format!("this cannot be passed to or from a resident session: {error}; use --no-keep");
    Error::new(ErrorKind::Unsendable, cause)
}
