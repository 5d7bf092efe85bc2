//! The MCP servers, as `clinch config` shows them.

use std::process::ExitCode;

use clinch_base::Error;
use clinch_install::Installer;
use clinch_mcp::settings::Configured;
use clinch_mcp::{Server, Source, settings};
use clinch_store::permissions::PermissionStore;
use serde_json::{Value, json};

use super::text::section;
use crate::commands::mcp;
use crate::output::format::without_nulls;

pub struct Servers(Configured);

impl Servers {
    /// Reads the settings, and warns of what is wrong with the files.
    pub fn read(installer: &Installer) -> Result<Self, Error> {
        let permissions = PermissionStore::read(&installer.dirs.cline)?;
        let mut configured = settings::read(&installer.dirs, &installer.workspace, &permissions);
        configured
            .servers
            .sort_by_cached_key(|server| server.name.to_lowercase());
        mcp::list::warn(&configured);
        Ok(Self(configured))
    }

    pub fn fail_if_unreadable(&self, status: ExitCode) -> ExitCode {
        mcp::list::fail_if_unreadable(&self.0, status)
    }

    pub fn items(&self) -> Value {
        let item = |server: &Server| {
            json!({
                "name": server.name,
                "transportType": server.transport.type_name(),
                "disabled": server.is_disabled,
                "path": path(server),
            })
        };
        self.0.servers.iter().map(item).collect()
    }

    pub fn settings(&self) -> Value {
        let setting = |server: &Server| {
            let owner = server.owner.as_ref();
            let timeout = server
                .timeout
                .map(|limit| format!(", timeout {}s", limit.as_secs_f64()));
            without_nulls(json!({
                "id": server.name,
                "name": server.name,
                "path": path(server),
                "enabled": !server.is_disabled,
                "kind": "mcp",
                "source": if matches!(server.source, Source::Project(_)) { "workspace" } else { "global" },
                "description": format!("{}{}", server.transport.type_name(), timeout.unwrap_or_default()),
                "pluginName": owner.map(|owner| &owner.plugin_name),
                "pluginPath": owner.map(|owner| &owner.plugin_path),
            }))
        };
        self.0.servers.iter().map(setting).collect()
    }

    pub fn text(&self) -> String {
        let sections = self.0.files.iter().filter_map(|file| {
            let servers = self
                .0
                .servers
                .iter()
                .filter(|server| server.source == file.source);
            let lines = servers.map(|server| {
                let state = if server.is_disabled {
                    " (disabled)"
                } else {
                    ""
                };
                format!("{} [{}]{state}", server.name, server.transport.type_name())
            });
            let remark = mcp::list::cline_remark(file);
            section(
                &format!("Configured MCP servers ({}){remark}", file.path.display()),
                lines,
            )
        });
        let text = sections.reduce(|text, section| format!("{text}\n\n{section}"));
        text.unwrap_or_else(|| "No MCP servers found.".to_owned())
    }
}

fn path(server: &Server) -> Option<String> {
    Some(server.source.path()?.display().to_string())
}
