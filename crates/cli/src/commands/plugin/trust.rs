//! `clinch plugin trust`

use std::process::ExitCode;

use clinch_base::Error;
use clinch_install::Installer;
use clinch_mcp::settings;
use clinch_mcp::settings::{Configured, File, transport_json};
use clinch_store::inventory::Installed;
use clinch_store::permissions::PermissionStore;
use clinch_store::trust::Candidate;
use clinch_store::{inventory, trust};
use serde_json::{Value, json};

use crate::args::store::StoreArgs;
use crate::commands::mcp;
use crate::output::report::status;
use crate::output::{report, terminal};

const MCP_FILE: &str = "mcp.json";

#[derive(clap::Args)]
pub struct Args {
    /// The project's plugins to trust, as they are now; `mcp.json` for its MCP servers [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: Args) -> ExitCode {
    args.store.run(async |installer| {
        let (dirs, workspace) = (&installer.dirs, &installer.workspace);
        let mut own = installer.list();
        own.retain(|plugin| plugin.root.project.is_some());
        let plugins = args.plugins(installer, &own)?;
        let configured = settings::read(dirs, workspace, &PermissionStore::read(&dirs.cline)?);
        let mut file = args.file(installer, &configured)?;
        // What cannot be read cannot be trusted, but it does not hold up the plugins.
        let failure = file
            .and_then(|file| file.failure.as_ref())
            .filter(|_| !args.revoke);
        if let Some(error) = failure {
            report::error(error, false);
            file = None;
        }

        if file.is_some() {
            configured.set_trust(&dirs.cline, !args.revoke)?;
        }
        for plugin in &plugins {
            if args.revoke {
                PermissionStore::edit(&dirs.cline, &plugin.owner.id, |entry| entry.trusted = None)?;
            } else {
                plugin.accept(&dirs.cline)?;
            }
        }
        for plugin in &own {
            installer.pause_or_resume_servers(plugin);
        }

        if plugins.is_empty() && file.is_none() && failure.is_none() && !args.store.json {
            let workspace = workspace.display();
            report::note(&format!(
                "{workspace} has no plugins of its own, nor MCP servers"
            ));
        }
        let printed = args.print(&plugins, file, &configured.conflicting_names());
        Ok(status(failure.is_none(), printed))
    })
}

impl Args {
    /// Returns the plugins that the arguments name, out of the project's `own`.
    fn plugins(&self, installer: &Installer, own: &[Installed]) -> Result<Vec<Candidate>, Error> {
        let mut named = Vec::new();
        for name in self.names.iter().filter(|name| *name != MCP_FILE) {
            let found = inventory::find(own, name).map_err(|error| {
                error.with_help("only this project's own plugins need trust".to_owned())
            })?;
            named.extend(found.into_iter().flat_map(|plugin| &plugin.entries));
        }
        let mut plugins = trust::in_project(&installer.roots());
        plugins.retain(|plugin| {
            self.names.is_empty() || plugin.entries.iter().any(|entry| named.contains(&entry))
        });
        Ok(plugins)
    }

    /// Returns the project's file of MCP servers, if the arguments include it.
    fn file<'a>(
        &self,
        installer: &Installer,
        configured: &'a Configured,
    ) -> Result<Option<&'a File>, Error> {
        let (file, is_named) = (
            configured.project(),
            self.names.iter().any(|name| name == MCP_FILE),
        );
        if is_named && file.is_none() {
            let path = settings::project::path(&installer.workspace);
            return Err(Error::file(&path, "the project has no such file"));
        }
        Ok(file.filter(|_| is_named || self.names.is_empty()))
    }

    fn print(&self, plugins: &[Candidate], file: Option<&File>, replaced: &[String]) -> ExitCode {
        let paths = plugins.iter().map(|plugin| &*plugin.owner.path);
        let paths = paths
            .chain(file.map(|file| file.path.as_path()))
            .map(|path| path.to_string_lossy());
        if self.store.json {
            let mut items: Vec<_> = paths
                .map(|path| json!({ "path": path, "trusted": !self.revoke }))
                .collect();
            if let Some((item, file)) = items.last_mut().zip(file) {
                item["servers"] = server_items(file, replaced);
            }
            return terminal::print_json_line(&items);
        }
        if self.revoke {
            return terminal::print_lines(paths.map(|path| format!("No longer trusted: {path}")));
        }
        let servers = file
            .into_iter()
            .flat_map(|file| server_lines(file, replaced));
        terminal::print_lines(paths.map(|path| format!("Trusted {path}")).chain(servers))
    }
}

/// Describes the servers that the user has trusted. `replaced` are the names of their own servers
/// that give way.
fn server_lines(file: &File, replaced: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in &file.entries {
        let remark = if replaced.contains(&entry.name) {
            ", which replaces yours of that name here"
        } else {
            ""
        };
        lines.push(format!("  MCP server {}{remark}", entry.name));
        let details = match &entry.server {
            Ok(server) => mcp::list::server_details(server),
            Err(error) => vec![error.to_string()],
        };
        lines.extend(details.iter().map(|text| format!("    {text}")));
    }
    if !lines.is_empty() {
        lines.push(
            "  These are not confined. Values that may be secret are not shown: read the file."
                .to_owned(),
        );
    }
    lines
}

fn server_items(file: &File, replaced: &[String]) -> Value {
    let servers = file.entries.iter().flat_map(|entry| &entry.server);
    let items = servers.map(|server| {
        json!({
            "name": server.name,
            "transport": transport_json(&server.transport.masked()),
            "replaces": replaced.contains(&server.name),
        })
    });
    items.collect()
}
