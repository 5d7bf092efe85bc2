//! `clinch ps` and `clinch stop`

use std::path::PathBuf;
use std::process::ExitCode;

use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_install::Installer;
use clinch_sandbox::jobs::Record;
use clinch_store::jobs;
use clinch_store::permissions::PermissionStore;
use serde_json::{Value, json};

use super::plugin::permissions;
use crate::args::store::StoreArgs;
use crate::output::format::counted;
use crate::output::{report, terminal};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(
    after_help = "With neither a plugin nor --all, it ends the jobs that were started in this workspace.

Examples:
  clinch stop background-terminal
  clinch stop --all"
)]
pub struct StopArgs {
    /// End this plugin's jobs, in every workspace: an installed name, a file or a package folder
    plugin: Option<PathBuf>,
    /// End every plugin's jobs, in every workspace
    #[arg(long, conflicts_with = "plugin")]
    all: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn list(args: ListArgs) -> ExitCode {
    let print = |dirs: Dirs| {
        let records = jobs::list(&dirs.cline, None);
        let jobs = records
            .iter()
            .flat_map(|record| record.jobs.iter().map(move |job| (record, job)));
        let rows = Vec::from_iter(jobs.map(|(record, job)| {
            let Record {
                plugin, workspace, ..
            } = record;
            [
                job.pid.to_string(),
                plugin.clone(),
                job.processes.to_string(),
                workspace.clone(),
                job.command.clone(),
            ]
        }));
        match args.json {
            true => terminal::print_json_line(&described(&records)),
            false if rows.is_empty() => terminal::print("No plugin has a job running."),
            false => terminal::print_table(
                ["PID", "PLUGIN", "PROCESSES", "WORKSPACE", "COMMAND"],
                rows.into_iter(),
            ),
        }
    };
    report::conclude(Dirs::from_environment().map(print), args.json)
}

pub fn stop(args: StopArgs) -> ExitCode {
    args.store.run(async |installer| {
        let records = args.chosen(installer)?;
        clinch_sandbox::jobs::stop(&records)?;
        let count = records.iter().map(|record| record.jobs.len()).sum();
        Ok(match args.store.json {
            true => terminal::print_json_line(&described(&records)),
            false => terminal::print(&format!("Stopped {}.", counted(count, "job"))),
        })
    })
}

impl StopArgs {
    fn chosen(&self, installer: &Installer) -> Result<Vec<Record>, Error> {
        let cline = &installer.dirs.cline;
        let find = |plugin| permissions::find(plugin, installer, &PermissionStore::read(cline)?);
        let plugin = self.plugin.as_ref().map(find).transpose()?;
        let mut records = jobs::list(cline, plugin.as_ref().map(|it| &it.owner.id));
        let is_here = |record: &Record| record.workspace == installer.workspace.to_string_lossy();
        records.retain(|record| {
            !record.jobs.is_empty() && (self.all || plugin.is_some() || is_here(record))
        });
        Ok(records)
    }
}

fn described(records: &[Record]) -> Value {
    let jobs = records.iter().flat_map(|record| {
        record.jobs.iter().map(|job| {
            json!({
                "pid": job.pid,
                "plugin": record.plugin,
                "workspace": record.workspace,
                "command": job.command,
                "processes": job.processes,
            })
        })
    });
    jobs.collect()
}
