//! `clinch plugin trust`

use std::process::ExitCode;

use serde_json::{Value, json};

use super::store::{FetchArgs, StoreArgs};
use super::terminal::{self, line};
use super::{mcp, report};
use crate::Error;
use crate::mcp::settings::{self, File, transport_json};
use crate::permissions::{Ledger, trust};
use crate::store::inventory;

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
    args.store.run(&FetchArgs::default(), async |installer| {
        let (cline, roots) = (&installer.dirs.cline, installer.roots());
        let mut own = installer.list();
        own.retain(|plugin| plugin.root.project.is_some());
        let mut named = Vec::new();
        for name in args.names.iter().filter(|name| *name != MCP_FILE) {
            named.extend(
                inventory::find(&own, name)?
                    .into_iter()
                    .flat_map(|plugin| &plugin.entries),
            );
        }
        let mut plugins = trust::in_project(&roots);
        plugins.retain(|plugin| {
            args.names.is_empty() || plugin.entries.iter().any(|entry| named.contains(&entry))
        });
        let configured =
            settings::read(&installer.dirs, &installer.workspace, &Ledger::read(cline)?);
        let is_named = args.names.iter().any(|name| name == MCP_FILE);
        let mut file = configured
            .project()
            .filter(|_| is_named || args.names.is_empty());
        if is_named && file.is_none() {
            let path = settings::project::path(&installer.workspace);
            return Err(Error::file(&path, "the project has no such file"));
        }
        // What cannot be read cannot be trusted, but it does not hold up the plugins.
        let failure = file
            .and_then(|file| file.failure.as_ref())
            .filter(|_| !args.revoke);
        if let Some(error) = failure {
            report::error(error, false);
            file = None;
        }
        if file.is_some() {
            configured.set_trust(cline, !args.revoke)?;
        }
        for plugin in &plugins {
            match args.revoke {
                true => drop(Ledger::edit(cline, &plugin.owner.key, |entry| {
                    entry.trusted = None
                })?),
                false => plugin.accept(cline)?,
            }
        }

        own.iter()
            .for_each(|plugin| installer.switch_servers(plugin));

        let paths = plugins.iter().map(|plugin| &plugin.owner.path);
        let paths = paths
            .chain(file.map(|file| &file.path))
            .map(|path| path.to_string_lossy());
        let status = if args.store.json {
            let mut items: Vec<_> = paths
                .map(|path| json!({ "path": path, "trusted": !args.revoke }))
                .collect();
            if let Some((item, file)) = items.last_mut().zip(file) {
                item["servers"] = server_items(file, &configured.contested());
            }
            terminal::print_json_line(&items)
        } else if plugins.is_empty() && file.is_none() {
            if failure.is_none() {
                let workspace = installer.workspace.display();
                report::note(&format!(
                    "{workspace} has no plugins of its own, nor MCP servers"
                ));
            }
            ExitCode::SUCCESS
        } else {
            let verb = if args.revoke {
                "No longer trusted:"
            } else {
                "Trusted"
            };
            let mut lines: Vec<_> = paths.map(|path| format!("{verb} {path}")).collect();
            if let Some(file) = file.filter(|_| !args.revoke) {
                lines.extend(server_lines(file, &configured.contested()));
            }
            terminal::print(
                &lines
                    .iter()
                    .map(|text| line(text))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        };
        Ok(failure.map_or(status, |_| ExitCode::FAILURE))
    })
}

/// What the user has agreed to. `replaced` are the names of their own servers that give way.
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
