//! Keeps Cline's MCP settings in step with the servers that plugins register. A failure here is a
//! warning: it undoes no install.

use std::env;
use std::path::{Path, PathBuf};

use clinch_base::files::{name_of, real_path};
use clinch_base::{Error, json};
use clinch_mcp::registered::declaration::{Kind, needs_of_url};
use clinch_mcp::registered::{Registered, entries};
use clinch_mcp::settings;
use clinch_sandbox::Grants;
use clinch_store::inventory::Installed;
use clinch_store::owner::Owner;
use clinch_store::permissions::PermissionStore;
use clinch_store::settings::Settings;
use clinch_store::trust::{Candidate, Trust};
use clinch_store::{inventory, trust};
use serde_json::{Value, json};

use crate::installer::Installer;
use crate::result::Result;
use crate::servers::declared::{ServerReport, may_register};

const NOT_SYNCED: &str = "; so the plugin's MCP servers were not synced";
const PRIVATE: &str = "is not written to the settings, because its URL or headers depend on what the plugin may read, and so may hold a secret; clinch connects to it all the same";

impl Installer {
    /// Loads the plugin, if it may have servers, and writes those that it registers now.
    pub async fn sync_servers(&self, plugin: &Installed) -> ServerReport {
        let mut outcome = ServerReport::default();
        if !self.has_entries(&plugin.path) && !may_register(plugin) {
            return outcome;
        }
        if let Err(error) = self.try_sync(plugin, &mut outcome).await {
            let error = error.followed_by(NOT_SYNCED);
            let entry = plugin.entries.first().unwrap_or(&plugin.path);
            outcome.failures.push(error.while_loading(entry));
            outcome.all.iter_mut().for_each(|it| it.is_synced = false);
        }
        for failure in &outcome.failures {
            self.warn_of(failure.clone());
        }
        outcome
    }

    /// Takes out the servers whose grants have gone. No plugin code runs.
    pub fn withdraw_servers(&self, plugin: &Installed) -> Result<()> {
        match self.has_entries(&plugin.path) {
            true => self.write_servers(plugin, &[], &mut ServerReport::default()),
            false => Ok(()),
        }
    }

    /// Disables the servers of a plugin that is disabled or not trusted, or undoes that.
    pub fn pause_or_resume_servers(&self, plugin: &Installed) {
        self.edit_servers_of(&plugin.path, |servers| {
            let active = self.active_entries(plugin)?;
            for entry in entries_of(servers, &plugin.path) {
                entries::set_paused(entry, !active.contains(&entry_file(entry, plugin)));
            }
            Ok(())
        });
    }

    /// Points the entries of the version that was at `old` to the one that has replaced it.
    pub(crate) fn hand_over_servers(&self, old: &Path, new: &Installed) {
        self.edit_servers_of(old, |servers| {
            for entry in entries_of(servers, old) {
                entry["metadata"]["pluginPath"] = entry_file(entry, new).to_string_lossy().into();
            }
            Ok(())
        });
    }

    pub(crate) fn remove_servers(&self, plugin: &Path) {
        self.edit_servers_of(plugin, |servers| {
            servers.retain(|_, entry| !entries::belongs_to(entry, plugin));
            Ok(())
        });
    }

    /// Finds the plugin in the store that has these entry files.
    pub fn installed_for(&self, plugin: &Candidate) -> Option<Installed> {
        let entry = real_path(plugin.entries.first()?);
        let mut all = self.list().into_iter();
        all.find(|installed| entry.starts_with(real_path(&installed.path)))
    }

    async fn try_sync(&self, plugin: &Installed, outcome: &mut ServerReport) -> Result<()> {
        let mut loaded = Vec::new();
        let entries = self.active_entries(plugin)?;
        for entry in entries.into_iter().filter(|_| self.check) {
            match self.declared(&entry).await {
                Ok(ServerReport { all, failures }) => {
                    outcome.all.extend(all);
                    outcome.failures.extend(failures);
                    loaded.push(entry);
                }
                Err(error) => outcome.failures.push(error.followed_by(NOT_SYNCED)),
            }
        }
        match outcome.all.is_empty() && !self.has_entries(&plugin.path) {
            true => Ok(()),
            false => self.write_servers(plugin, &loaded, outcome),
        }
    }

    /// Writes the servers in `outcome`. Those of entry files that were not `loaded` stay in the
    /// settings, as long as they still have their grants.
    fn write_servers(
        &self,
        plugin: &Installed,
        loaded: &[PathBuf],
        outcome: &mut ServerReport,
    ) -> Result<()> {
        let active = self.active_entries(plugin)?;
        let owner = Owner::of(
            plugin.entries.first().unwrap_or(&plugin.path),
            &self.roots(),
        );
        let exec = self.exec_transport(plugin);
        settings::edit(&self.dirs.mcp_settings, |servers| {
            // Grants are read under the settings' lock, so that one revoked meanwhile leaves no
            // entry.
            let stored = PermissionStore::read(&self.dirs.cline)?.get(&owner.id);
            let mut written = Vec::new();
            for server in &mut outcome.all {
                let (registered, name) = (&server.registered, server.registered.name());
                let holder = servers.get(name).filter(|entry| {
                    !entries::belongs_to(entry, &plugin.path) || written.contains(&name.to_owned())
                });
                let transport = match (&registered.declaration.kind, holder) {
                    (_, Some(holder)) => Err(name_taken(registered, holder)),
                    (Kind::Program(_), _) => Ok(exec(name)),
                    (Kind::Remote(endpoint), _) => match registered.refusal() {
                        Some(refusal) => Err(refusal),
                        None if server.is_private => Err(registered.error(PRIVATE)),
                        None => Ok(json!(endpoint)),
                    },
                };
                let origin = (&*registered.origin.path, registered.origin.name.as_deref());
                match transport {
                    Ok(transport) => {
                        let metadata = registered.declaration.metadata.clone();
                        entries::put(servers, name, transport, metadata, origin);
                        written.push(name.to_owned());
                        server.is_synced = true;
                    }
                    Err(error) => outcome.failures.push(error),
                }
            }
            servers.retain(|name, entry| {
                if !entries::belongs_to(entry, &plugin.path) {
                    return true;
                }
                let file = entry_file(entry, plugin);
                entries::set_paused(entry, !active.contains(&file));
                let needs = entries::url(entry).map(needs_of_url);
                // Cline writes the server's own command, with the values of its variables. Replace
                // that with `clinch mcp exec`, which confines it.
                if needs.is_none() {
                    entries::set_transport(entry, exec(name));
                }
                let grant = stored.server(name);
                (written.contains(name) || !loaded.contains(&file))
                    && needs.is_none_or(|it| grant.missing(&it, &Grants::default()).is_empty())
            });
            Ok(())
        })
    }

    /// Returns a function that makes the `transport` of a stdio server, which runs `clinch mcp
    /// exec`.
    fn exec_transport(&self, plugin: &Installed) -> impl Fn(&str) -> Value {
        let mut neighbours = self.list();
        neighbours.retain(|other| other.root.project == plugin.root.project);
        let is_unique = inventory::find(&neighbours, &plugin.name).is_ok_and(|it| it.len() == 1);
        let is_plain = !plugin.name.starts_with(['-', '.', '/']) && !plugin.name.contains("${");
        let word = match is_unique && is_plain {
            true => plugin.name.clone(),
            false => plugin.path.to_string_lossy().into_owned(),
        };
        let project = plugin.root.project.clone();
        let is_usual = env::home_dir().is_some_and(|home| home.join(".cline") == self.dirs.cline);
        move |server| {
            let mut args = vec![
                "mcp".into(),
                "exec".into(),
                word.as_str().into(),
                server.into(),
            ];
            args.extend(
                project
                    .iter()
                    .flat_map(|it| ["--workspace".into(), it.to_string_lossy()]),
            );
            let command = self.worker_binary.to_string_lossy();
            let mut transport = json!({ "type": "stdio", "command": command, "args": args });
            // Cline may have been given its folder by a flag.
            if !is_usual {
                transport["env"] = json!({ "CLINE_DIR": self.dirs.cline.to_string_lossy() });
            }
            transport
        }
    }

    /// Returns the plugin's entry files that a session would load.
    fn active_entries(&self, plugin: &Installed) -> Result<Vec<PathBuf>> {
        let settings = Settings::read(&self.dirs.global_settings)?;
        let permissions = PermissionStore::read(&self.dirs.cline)?;
        let mut candidates = trust::candidates(&plugin.entries, &self.roots());
        candidates
            .retain(|it| plugin.root.project.is_none() || it.trust(&permissions) == Trust::Trusted);
        let files = candidates.into_iter().flat_map(|it| it.entries);
        Ok(files.filter(|file| !settings.disables(file)).collect())
    }

    /// Whether the settings have any server of this plugin. It takes no lock, so that a plugin with
    /// no servers neither waits for one nor makes the file.
    fn has_entries(&self, plugin: &Path) -> bool {
        let file = json::read_file(&self.dirs.mcp_settings).ok().flatten();
        let file = file.unwrap_or_default();
        let mut all = file["mcpServers"].as_object().into_iter().flatten();
        all.any(|(_, entry)| entries::belongs_to(entry, plugin))
    }

    fn edit_servers_of(
        &self,
        plugin: &Path,
        change: impl FnOnce(&mut entries::Servers) -> Result<()>,
    ) {
        if self.has_entries(plugin)
            && let Err(error) = settings::edit(&self.dirs.mcp_settings, change)
        {
            self.warn_of(error.followed_by("; the plugin's MCP servers were left as they were"));
        }
    }
}

fn name_taken(server: &Registered, holder: &Value) -> Error {
    let whose = match entries::plugin_path(holder) {
        Some(path) => format!("the plugin {}", path.display()),
        None => "a server of your own".to_owned(),
    };
    server.error(&format!(
        "is not written to the settings, because {whose} has that name there"
    ))
}

fn entries_of<'a>(
    servers: &'a mut entries::Servers,
    plugin: &Path,
) -> impl Iterator<Item = &'a mut Value> {
    servers
        .values_mut()
        .filter(|entry| entries::belongs_to(entry, plugin))
}

/// Finds the plugin's file that registered a server, or the file that has taken its place.
fn entry_file(entry: &Value, plugin: &Installed) -> PathBuf {
    let path = entries::plugin_path(entry).unwrap_or_default();
    let files = || plugin.entries.iter();
    let same = files().find(|file| real_path(file) == real_path(&path));
    let namesake = || files().find(|file| name_of(file) == name_of(&path));
    let file = same.or_else(namesake).or(plugin.entries.first());
    file.unwrap_or(&plugin.path).clone()
}
