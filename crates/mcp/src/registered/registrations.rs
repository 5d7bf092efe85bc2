//! What a loaded plugin has registered, held against what each server is granted.

use std::path::Path;
use std::sync::Arc;

use clinch_base::Error;
use clinch_base::error::{Origin, Phase};
use clinch_base::protocol::Manifest;
use clinch_host::{Host, Loaded, Plugin};
use clinch_sandbox::Grants;
use clinch_store::owner::Owner;
use clinch_store::permissions::{Needs, PermissionStore, ServerGrant};

use super::declaration::{self, Declaration};
use super::errors::{error, refusal};

/// How many servers one plugin may register.
const MAX_SERVERS: usize = 100;

#[derive(Clone)]
pub struct Registered {
    pub declaration: Declaration,
    pub owner: Arc<Owner>,
    /// The plugin's entry file and exported name.
    pub origin: Origin,
    pub grant: ServerGrant,
    /// The declaration needs these URLs and variables, which have not been granted.
    pub missing: Needs,
}

/// What one entry file registers.
#[derive(Default)]
pub struct Registrations {
    pub servers: Vec<Registered>,
    /// Why each of the others cannot be used.
    pub faults: Vec<Error>,
}

impl Registrations {
    /// `for_run` are the grants that were given for this run alone.
    pub fn of(plugin: &Plugin, permissions: &PermissionStore, for_run: &Grants) -> Self {
        let (worker, values) = (&plugin.worker, &plugin.contributions.mcp_servers);
        let (mut found, owner) = (Self::default(), &worker.identity().owner);
        let (origin, stored) = (worker.origin(Phase::Setup), permissions.get(&owner.id));
        for (index, value) in values.iter().enumerate().take(MAX_SERVERS + 1) {
            let name = declaration::name_of(value);
            let parsed = if index == MAX_SERVERS {
                Err(format!("a plugin may register {MAX_SERVERS} at most"))
            } else if found.servers.iter().any(|other| other.name() == name) {
                Err("another has its name".to_owned())
            } else {
                Declaration::parse(value)
            };
            match parsed {
                Ok(declaration) => {
                    let grant = stored.server(name);
                    found.servers.push(Registered {
                        missing: grant.missing(&declaration.needs(), for_run),
                        grant,
                        owner: owner.clone(),
                        origin: origin.clone(),
                        declaration,
                    });
                }
                Err(cause) => {
                    let cause = format!("is left out: {cause}");
                    found.faults.push(error(&origin, name, &cause));
                }
            }
        }
        found
    }

    /// Runs the plugin, confined, for as long as its `setup` takes.
    pub async fn load(host: &Arc<Host>, entry: &Path) -> Result<Self, Error> {
        let uses_mcp = |manifest: &Manifest| manifest.capabilities.iter().any(|name| name == "mcp");
        // One that is for certain providers or models is skipped: it has servers only in their sessions.
        let Loaded::Ready(plugin) = host.load(entry, uses_mcp).await? else {
            return Ok(Self::default());
        };
        plugin.worker.dispose().await;
        Ok(Self::of(&plugin, &host.permissions, &host.config.grants))
    }

    /// The server of that name, from the first of the entries that has one.
    pub async fn find(
        host: &Arc<Host>,
        entries: &[impl AsRef<Path>],
        name: &str,
    ) -> Result<Registered, Error> {
        let (mut others, mut failure) = (Vec::new(), None);
        for entry in entries {
            match Self::load(host, entry.as_ref()).await {
                Ok(Self { servers, faults }) => {
                    if let Some(server) = servers.iter().find(|server| server.name() == name) {
                        return Ok(server.clone());
                    }
                    others.extend(servers);
                    faults.into_iter().for_each(|fault| host.warn(fault));
                }
                Err(error) => failure = Some(error),
            }
        }
        let cause = format!("the plugin registers no MCP server {name:?}");
        let known = others.iter().map(Registered::name);
        Err(failure.unwrap_or_else(|| Error::not_found(cause, name, known)))
    }
}

impl Registered {
    pub fn name(&self) -> &str {
        &self.declaration.name
    }

    /// The error for what is `missing`, if anything is.
    pub fn refusal(&self) -> Option<Error> {
        (!self.missing.is_empty())
            .then(|| refusal(&self.origin, &self.owner, self.name(), &self.missing))
    }

    pub fn error(&self, predicate: &str) -> Error {
        error(&self.origin, self.name(), predicate)
    }
}
