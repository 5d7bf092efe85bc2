//! What `plugin validate` and `plugin test` have in common: they run plugins apart from the user's
//! store, settings and grants.

use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::thread;

use clinch_authoring::Isolation;
use clinch_base::dirs::Dirs;
use clinch_base::files::absolute;
use clinch_base::{Error, ErrorKind, Event};
use clinch_host::HostConfig;
use clinch_install::{Installer, Progress};

use super::grants::AllowArgs;
use super::values;
use crate::output::report;
use crate::process;

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Run the lifecycle scripts of the plugin and its dependencies
    #[arg(long)]
    allow_scripts: bool,
    /// Use only what has been downloaded before
    #[arg(long)]
    offline: bool,
    /// The memory limit for each plugin, with the programs that it starts [default: 1024]
    #[arg(long, value_name = "MIB", value_parser = values::memory())]
    max_memory: Option<u32>,
    #[command(flatten, next_help_heading = "Grants for this run")]
    allow: AllowArgs,
}

impl CheckArgs {
    /// An installer that shares the user's downloads, and installs nothing.
    pub fn installer(&self) -> Result<Installer, Error> {
        Ok(Installer {
            dirs: Dirs::from_environment()?,
            workspace: absolute(".".as_ref()),
            prefers_project: false,
            worker_binary: process::own_binary()?,
            allow_scripts: self.allow_scripts,
            check: false,
            offline: self.offline,
            grants: self.allow.grants(),
            on_progress: Arc::new(|progress| {
                if let Progress::Warning(error) = progress {
                    report::warning(&error, false);
                }
            }),
            on_request: Box::new(|_, _| Ok(false)),
        })
    }

    pub fn isolation(&self) -> Result<Isolation, Error> {
        let mut config = HostConfig::new(process::own_binary()?, Dirs::from_environment()?, ".");
        config.grants = self.allow.grants();
        config.limits.max_memory = self.max_memory;
        config.listener = Arc::new(|event| report_gap(&event));
        Isolation::new(config)
    }
}

/// Says what this system cannot enforce, once for all of a run's sessions.
pub fn report_gap(event: &Event) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let Event::Warning(error) = event else { return };
    let mut said = SAID.lock().unwrap();
    if error.kind() == ErrorKind::Unenforced && !said.contains(&error.to_string()) {
        said.push(error.to_string());
        report::event(event, false);
    }
}

pub fn jobs(chosen: Option<NonZero<usize>>) -> usize {
    chosen
        .or(thread::available_parallelism().ok())
        .map_or(1, NonZero::get)
}
