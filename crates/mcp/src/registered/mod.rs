//! The MCP servers that plugins register.
//!
//! A declaration is never stored: it is whatever the plugin's `setup` says when it runs, and it is
//! held to the server's grant each time that it is used.

mod connect;
pub mod declaration;
pub mod entries;
pub mod launch;
mod npm;
mod relay;

use std::path::Path;
use std::sync::Arc;

use clinch_base::error::{Origin, Phase};
use clinch_base::{Error, ErrorKind};
use clinch_host::{Supervisor, Worker};
use clinch_sandbox::Grants;
use clinch_store::owner::Owner;
use clinch_store::permissions::{Needs, PermissionStore, ServerGrant};
use serde_json::Value;

pub use self::connect::{confined, merge, project_of};
use self::declaration::Declaration;

/// For each plugin.
const MAX_SERVERS: usize = 100;

#[derive(Clone)]
pub struct Registered {
    pub declaration: Declaration,
    pub owner: Arc<Owner>,
    /// The plugin's entry file and exported name.
    pub origin: Origin,
    pub grant: ServerGrant,
    /// What it is declared with, and has no grant for.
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
    /// `values` are what the worker's plugin registered.
    pub fn of(
        worker: &Worker,
        values: &[Value],
        permissions: &PermissionStore,
        for_run: &Grants,
    ) -> Self {
        let (mut found, owner) = (Self::default(), &worker.identity().owner);
        let (origin, stored) = (worker.origin(Phase::Setup), permissions.get(&owner.key));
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
    pub async fn load(supervisor: &Arc<Supervisor>, entry: &Path) -> Result<Self, Error> {
        let (worker, manifest) = Worker::load(supervisor, entry).await?;
        // One that is for certain providers or models has its servers only in their sessions.
        let has_servers = manifest.capabilities.iter().any(|name| name == "mcp")
            && manifest.provider_ids.is_empty()
            && manifest.model_ids.is_empty();
        let values = match has_servers {
            true => worker.set_up().await?.mcp_servers,
            false => Vec::new(),
        };
        worker.dispose().await;
        Ok(Self::of(
            &worker,
            &values,
            &supervisor.permissions,
            &supervisor.grants,
        ))
    }

    /// The server of that name, from the first of the entries that has one.
    pub async fn find(
        supervisor: &Arc<Supervisor>,
        entries: &[impl AsRef<Path>],
        name: &str,
    ) -> Result<Registered, Error> {
        let (mut others, mut failure) = (Vec::new(), None);
        for entry in entries {
            match Self::load(supervisor, entry.as_ref()).await {
                Ok(Self { servers, faults }) => {
                    if let Some(server) = servers.iter().find(|server| server.name() == name) {
                        return Ok(server.clone());
                    }
                    others.extend(servers);
                    faults.into_iter().for_each(|fault| supervisor.warn(fault));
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

    /// For what is `missing`, if anything is.
    pub fn refusal(&self) -> Option<Error> {
        (!self.missing.is_empty())
            .then(|| refusal(&self.origin, &self.owner, self.name(), &self.missing))
    }

    pub fn error(&self, predicate: &str) -> Error {
        error(&self.origin, self.name(), predicate)
    }
}

fn error(origin: &Origin, server: &str, predicate: &str) -> Error {
    about(origin, server, ErrorKind::Configuration, predicate)
}

fn refusal(origin: &Origin, owner: &Owner, server: &str, missing: &Needs) -> Error {
    let predicate = format!(
        "may not {}",
        Vec::from_iter(missing.phrases()).join(", or ")
    );
    let command = missing.command(&owner.argument(), server);
    about(origin, server, ErrorKind::Denied, &predicate)
        .with_help(format!("grant it with: {command}"))
}

fn about(origin: &Origin, server: &str, kind: ErrorKind, predicate: &str) -> Error {
    Error::new(kind, format!("it {predicate}")).with_origin(Origin {
        phase: Phase::Server(server.to_owned()),
        ..origin.clone()
    })
}
