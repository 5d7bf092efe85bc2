//! `--server` of `plugin permissions`, `allow` and `revoke`

use std::process::ExitCode;

use clinch_base::{Error, ErrorKind};
use clinch_install::Installer;
use clinch_mcp::registered::declaration::needs_of_url;
use clinch_mcp::registered::{Registered, Registrations};
use clinch_sandbox::{Grants, HostPattern, Permission};
use clinch_store::permissions::{Needs, PermissionStore, PluginPermissions, ServerGrant};
use clinch_store::trust::{Candidate, REMEDY, Trust};
use serde_json::json;

use super::revocation::check_revocable;
use crate::output::terminal::line;
use crate::output::{report, terminal};

/// An MCP server that a plugin registers, or may.
pub struct Server<'a> {
    pub installer: &'a Installer,
    pub plugin: &'a Candidate,
    pub name: &'a str,
    pub as_json: bool,
}

pub fn url(text: &str) -> Result<Needs, &'static str> {
    let is_address = text.starts_with("http") && HostPattern::of_url(text).is_some();
    is_address
        .then(|| needs_of_url(text))
        .ok_or("give a whole http or https address")
}

impl Server<'_> {
    pub async fn show(&self) -> Result<ExitCode, Error> {
        let server = self.find().await?;
        Ok(self.print(&server.grant, Some(&server.declaration.needs())))
    }

    pub async fn allow(
        &self,
        grants: &Grants,
        url: Option<&Needs>,
        requested: bool,
    ) -> Result<ExitCode, Error> {
        let Self {
            installer,
            plugin,
            name,
            ..
        } = *self;
        let requested = requested || grants.is_empty() && url.is_none();
        let needs = match self.find().await {
            Ok(server) => Some(server.declaration.needs()),
            Err(error) if requested => return Err(error),
            // The plugin may register the server in another workspace, or for some provider.
            Err(error) => {
                report::warning(&error, false);
                None
            }
        };
        let entry = PermissionStore::edit(&installer.dirs.cline, &plugin.owner.id, |entry| {
            let grant = entry.servers.entry(name.to_owned()).or_default();
            grant.grants.extend(grants.iter().cloned());
            for approved in url.into_iter().chain(needs.iter().filter(|_| requested)) {
                grant.approved.extend(approved);
            }
        })?;
        if let Some(installed) = installer.installed_for(plugin) {
            installer.sync_servers(&installed).await;
        }
        Ok(self.print(&entry.server(name), needs.as_ref()))
    }

    pub fn revoke(
        &self,
        before: &PluginPermissions,
        unwanted: &Grants,
        url: Option<&Needs>,
    ) -> Result<ExitCode, Error> {
        let Self {
            installer,
            plugin,
            name,
            ..
        } = *self;
        if !before.servers.contains_key(name) {
            report::note(&format!("it had no grant for an MCP server {name:?}"));
        }
        let ServerGrant {
            approved,
            mut grants,
        } = before.server(name);
        grants.extend(approved.permissions());
        check_revocable(&grants, unwanted)?;
        let entry = PermissionStore::edit(&installer.dirs.cline, &plugin.owner.id, |entry| {
            let grant = entry.servers.entry(name.to_owned()).or_default();
            if unwanted.is_all() || unwanted.is_empty() && url.is_none() {
                *grant = ServerGrant::default();
            }
            let Needs { urls, variables } = &mut grant.approved;
            urls.retain(|granted| url.is_none_or(|it| !it.urls.contains(granted)));
            variables.retain(|granted| !unwanted.includes(&Permission::Env(granted.clone())));
            grant.grants.retain(|granted| !unwanted.includes(granted));
        })?;
        withdraw(installer, plugin)?;
        Ok(self.print(&entry.server(name), None))
    }

    /// Loads the plugin to find the server's declaration.
    async fn find(&self) -> Result<Registered, Error> {
        let Self {
            installer,
            plugin,
            name,
            ..
        } = *self;
        let host = installer.live_host(&installer.workspace).await?;
        let is_projects = installer
            .installed_for(plugin)
            .is_some_and(|it| it.root.project.is_some());
        if is_projects && plugin.trust(&host.permissions) != Trust::Trusted {
            let cause = format!("the plugin is not trusted as it is now; {REMEDY}");
            return Err(Error::new(ErrorKind::Untrusted, cause));
        }
        Registrations::find(&host, &plugin.entries, name).await
    }

    fn print(&self, grant: &ServerGrant, needs: Option<&Needs>) -> ExitCode {
        let (owner, name) = (&self.plugin.owner, self.name);
        if self.as_json {
            return terminal::print_json_line(&json!({
                "path": owner.path.to_string_lossy(),
                "server": name,
                "approved": grant.approved,
                "grants": grant.grants,
                "requested": needs,
            }));
        }
        let mut text = vec![grant_text(name, grant)];
        let missing = needs.map(|needs| grant.missing(needs, &Grants::default()));
        if let Some(missing) = missing.filter(|missing| !missing.is_empty()) {
            let command = missing.command(&owner.argument(), name);
            text.push(line(&format!(
                "It asks for these too, which `{command}` grants:"
            )));
            text.extend(missing.phrases().map(|phrase| line(&format!("  {phrase}"))));
        }
        terminal::print(&text.join("\n"))
    }
}

/// Takes the plugin's servers out of Cline's settings after their grants were revoked.
pub fn withdraw(installer: &Installer, plugin: &Candidate) -> Result<(), Error> {
    let installed = installer.installed_for(plugin);
    let outcome = installed.map_or(Ok(()), |plugin| installer.withdraw_servers(&plugin));
    outcome.map_err(|error| error.followed_by("; the grant is gone, but Cline may still connect"))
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
