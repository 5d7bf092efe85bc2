//! `clinch ps` and `clinch stop`

use std::path::PathBuf;
use std::process::ExitCode;

use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_base::files::real_path;
use clinch_frontends::resident::{self, Running};
use clinch_install::Installer;
use clinch_sandbox::jobs::Record;
use clinch_store::jobs;
use clinch_store::permissions::PermissionStore;
use serde::Serialize;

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
    after_help = "With neither a plugin nor --all, it ends the resident sessions and the jobs that were started in this workspace.

Examples:
  clinch stop background-terminal
  clinch stop --all"
)]
pub struct StopArgs {
    /// End this plugin's jobs, in every workspace: an installed name, a file or a package folder
    plugin: Option<PathBuf>,
    /// End every resident session and every plugin's jobs, in every workspace
    #[arg(long, conflicts_with = "plugin")]
    all: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn list(args: ListArgs) -> ExitCode {
    let print = |dirs: Dirs| {
        let entries = entries(&jobs::list(&dirs.cline, None), &resident::list(&dirs.cline));
        let row = |entry: Entry| {
            [
                entry.pid.to_string(),
                entry.plugin,
                entry.processes.to_string(),
                entry.workspace,
                entry.command,
            ]
        };
        match args.json {
            true => terminal::print_json_line(&entries),
            false if entries.is_empty() => {
                terminal::print("No session is resident, and no plugin has a job running.")
            }
            false => terminal::print_table(
                ["PID", "PLUGIN", "PROCESSES", "WORKSPACE", "COMMAND"],
                entries.into_iter().map(row),
            ),
        }
    };
    report::conclude(Dirs::from_environment().map(print), args.json)
}

pub fn stop(args: StopArgs) -> ExitCode {
    args.store.run(async |installer| {
        let residents = args.chosen_residents(installer);
        let records = args.chosen(installer)?;
        clinch_sandbox::jobs::stop(&records)?;
        resident::stop(&residents)?;
        let remaining = resident::list(&installer.dirs.cline).len();
        if residents.is_empty() && remaining > 0 && !args.store.json {
            let sessions = counted(remaining, "resident session");
            report::note(&format!(
                "{sessions} left running; end all with `clinch stop --all`"
            ));
        }
        let jobs = counted(records.iter().map(|it| it.jobs.len()).sum(), "job");
        let sessions = counted(residents.len(), "resident session");
        Ok(match (records.is_empty(), residents.is_empty()) {
            _ if args.store.json => terminal::print_json_line(&entries(&records, &residents)),
            (_, true) => terminal::print(&format!("Stopped {jobs}.")),
            (true, false) => terminal::print(&format!("Stopped {sessions}.")),
            (false, false) => terminal::print(&format!("Stopped {sessions} and {jobs}.")),
        })
    })
}

impl StopArgs {
    fn chosen_residents(&self, installer: &Installer) -> Vec<Running> {
        let here = real_path(&installer.workspace);
        let mut residents = resident::list(&installer.dirs.cline);
        residents.retain(|it| {
            self.all || self.plugin.is_none() && real_path(&it.record.workspace) == here
        });
        residents
    }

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

/// A job or a resident session.
#[derive(Serialize)]
struct Entry {
    pid: i64,
    plugin: String,
    workspace: String,
    command: String,
    processes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    resident: Option<Resident>,
}

#[derive(Serialize)]
struct Resident {
    agent: Option<String>,
    session: Option<String>,
    plugins: Vec<String>,
}

fn entries(records: &[Record], residents: &[Running]) -> Vec<Entry> {
    let jobs = records.iter().flat_map(|record| {
        record.jobs.iter().map(|job| Entry {
            pid: job.pid.into(),
            plugin: record.plugin.clone(),
            workspace: record.workspace.clone(),
            command: job.command.clone(),
            processes: job.processes,
            resident: None,
        })
    });
    let residents = residents.iter().map(|Running { record, .. }| Entry {
        pid: record.pid.into(),
        plugin: record.plugins.join(", "),
        workspace: record.workspace.to_string_lossy().into_owned(),
        command: match &record.agent {
            Some(agent) => format!("resident session for {agent}"),
            None => "resident session".to_owned(),
        },
        processes: 1,
        resident: Some(Resident {
            agent: record.agent.clone(),
            session: record.session.clone(),
            plugins: record.plugins.clone(),
        }),
    });
    jobs.chain(residents).collect()
}
