//! `--server` of `plugin permissions`, `allow` and `revoke`, and how a plugin's servers are shown.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::permissions::check_revocable;
use super::report;
use super::terminal::{self, line};
use crate::install::{Installer, Server};
use crate::mcp::registered::declaration::{Kind, needs_of_url};
use crate::mcp::registered::{Registered, Registrations};
use crate::permissions::advice::quoted;
use crate::permissions::trust::{Candidate, Trust};
use crate::permissions::{Entry, Grants, Host, Ledger, Needs, Permission, ServerGrant};
use crate::{Error, ErrorKind};

#[derive(clap::Args)]
pub struct ServerArgs {
    /// Not the plugin, but this MCP server that it registers; alone, all that it is declared with
    #[arg(id = "server", long, value_name = "NAME")]
    pub name: Option<String>,
    /// Connecting to the server at this URL
    #[arg(long, requires = "server", value_parser = url)]
    url: Option<Needs>,
}

fn url(text: &str) -> Result<Needs, &'static str> {
    let is_address = text.starts_with("http") && Host::of_url(text).is_some();
    is_address
        .then(|| needs_of_url(text))
        .ok_or("give a whole http or https address")
}

pub async fn show(
    installer: &Installer,
    plugin: &Candidate,
    name: &str,
    as_json: bool,
) -> Result<ExitCode, Error> {
    let server = find(installer, plugin, name).await?;
    let needs = server.declaration.needs();
    Ok(print(plugin, name, &server.grant, Some(&needs), as_json))
}

pub async fn allow(
    installer: &Installer,
    plugin: &Candidate,
    ServerArgs { name, url }: ServerArgs,
    grants: Grants,
    requested: bool,
    as_json: bool,
) -> Result<ExitCode, Error> {
    let name = name.unwrap_or_default();
    let requested = requested || grants.is_empty() && url.is_none();
    let needs = match find(installer, plugin, &name).await {
        Ok(server) => Some(server.declaration.needs()),
        Err(error) if requested => return Err(error),
        // It may register the server in another workspace, or for some provider.
        Err(error) => {
            report::warnings(&[error], false);
            None
        }
    };
    let entry = Ledger::edit(&installer.dirs.cline, &plugin.owner.key, |entry| {
        let grant = entry.servers.entry(name.clone()).or_default();
        grant.grants.extend(grants.iter().cloned());
        for approved in url.iter().chain(needs.iter().filter(|_| requested)) {
            grant.approved.extend(approved);
        }
    })?;
    if let Some(installed) = installer.holding(plugin) {
        installer.sync_servers(&installed).await;
    }
    Ok(print(
        plugin,
        &name,
        &entry.server(&name),
        needs.as_ref(),
        as_json,
    ))
}

pub fn revoke(
    installer: &Installer,
    plugin: &Candidate,
    before: &Entry,
    ServerArgs { name, url }: ServerArgs,
    unwanted: &Grants,
    as_json: bool,
) -> Result<ExitCode, Error> {
    let name = name.unwrap_or_default();
    if !before.servers.contains_key(&name) {
        report::note(&format!("it had no grant for an MCP server {name:?}"));
    }
    let ServerGrant {
        approved,
        mut grants,
    } = before.server(&name);
    grants.extend(approved.permissions());
    check_revocable(&grants, unwanted)?;
    let entry = Ledger::edit(&installer.dirs.cline, &plugin.owner.key, |entry| {
        let grant = entry.servers.entry(name.clone()).or_default();
        if unwanted.is_all() || unwanted.is_empty() && url.is_none() {
            *grant = ServerGrant::default();
        }
        let Needs { urls, variables } = &mut grant.approved;
        urls.retain(|granted| url.iter().all(|it| !it.urls.contains(granted)));
        variables.retain(|granted| !unwanted.covers(&Permission::Env(granted.clone())));
        grant.grants.retain(|granted| !unwanted.covers(granted));
    })?;
    withdraw(installer, plugin)?;
    Ok(print(plugin, &name, &entry.server(&name), None, as_json))
}

/// After a revoke.
pub fn withdraw(installer: &Installer, plugin: &Candidate) -> Result<(), Error> {
    let installed = installer.holding(plugin);
    let outcome = installed.map_or(Ok(()), |plugin| installer.withdraw_servers(&plugin));
    outcome.map_err(|error| error.followed_by("; the grant is gone, but Cline may still connect"))
}

/// Loads the plugin to ask it.
async fn find(installer: &Installer, plugin: &Candidate, name: &str) -> Result<Registered, Error> {
    let host = installer.host(&installer.workspace)?;
    let is_projects = installer
        .holding(plugin)
        .is_some_and(|it| it.root.project.is_some());
    if is_projects && plugin.trust(&host.ledger) != Trust::Trusted {
        let cause = "the plugin is not trusted as it is now; read it, then run `clinch plugin trust` in the project";
        return Err(Error::new(ErrorKind::Untrusted, cause));
    }
    Registrations::find(&host, &plugin.entries, name).await
}

fn print(
    plugin: &Candidate,
    name: &str,
    grant: &ServerGrant,
    needs: Option<&Needs>,
    as_json: bool,
) -> ExitCode {
    if as_json {
        return terminal::print_json_line(&json!({
            "path": plugin.owner.path.to_string_lossy(),
            "server": name,
            "approved": grant.approved,
            "grants": grant.grants,
            "requested": needs,
        }));
    }
    let mut text = vec![grant_text(name, grant)];
    let missing = needs.map(|needs| grant.missing(needs, &Grants::default()));
    if let Some(missing) = missing.filter(|missing| !missing.is_empty()) {
        let command = missing.command(&plugin.owner.argument(), name);
        text.push(line(&format!(
            "It asks for these too, which `{command}` grants:"
        )));
        text.extend(missing.phrases().map(|phrase| line(&format!("  {phrase}"))));
    }
    terminal::print(&text.join("\n"))
}

pub fn grant_text(name: &str, grant: &ServerGrant) -> String {
    let more = grant.grants.iter().map(ToString::to_string);
    let phrases = grant.approved.phrases().chain(more);
    let phrases: String = phrases.map(|it| format!("\n  {}", line(&it))).collect();
    let heading = match phrases.is_empty() {
        true => format!("The MCP server {name:?} has the default permissions only."),
        false => format!("The MCP server {name:?} may:"),
    };
    line(&heading) + phrases.as_str()
}

/// For the report of an install.
pub fn lines(server: &Server) -> Vec<String> {
    let Registered {
        declaration,
        missing,
        grant,
        owner,
        ..
    } = &server.registered;
    let (name, needs) = (&declaration.name, declaration.needs());
    let mut lines = vec![match &declaration.kind {
        Kind::Remote(_) => format!("  MCP server {name}: {}", String::from_iter(needs.urls)),
        Kind::Program(program) if server.is_private => {
            format!("  MCP server {name}: runs {} ...", quoted(&program.command))
        }
        Kind::Program(program) => {
            let words = [&program.command].into_iter().chain(&program.args);
            let words: Vec<_> = words.map(|word| quoted(word)).collect();
            format!("  MCP server {name}: runs {}", words.join(" "))
        }
    }];
    lines.extend(
        missing
            .phrases()
            .map(|phrase| format!("    may not {phrase}")),
    );
    let is_offline = grant.grants.hosts().next().is_none() && !grant.grants.is_all();
    if matches!(declaration.kind, Kind::Program(_)) && is_offline {
        let command = Needs::default().command(&owner.argument(), name);
        lines.push(format!(
            "    confined, with no network until `{command} --net HOST`"
        ));
    }
    lines.iter().map(|text| line(text)).collect()
}

pub fn json(server: &Server) -> Value {
    let Registered {
        declaration,
        missing,
        ..
    } = &server.registered;
    json!({
        "name": declaration.name,
        "transportType": match &declaration.kind {
            Kind::Program(_) => "stdio",
            Kind::Remote(endpoint) => endpoint.protocol,
        },
        "requested": declaration.needs(),
        "granted": missing.is_empty(),
        "synced": server.is_synced,
    })
}
