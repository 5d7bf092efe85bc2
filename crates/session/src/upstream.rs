//! The MCP servers of a session. None is started, and no settings are read, until a tool is wanted.

use std::sync::{Arc, Mutex};

use clinch_base::{Error, Event};
use clinch_host::OnUpdate;
use clinch_mcp::client::{Client, Host, RemoteTool, may_be_tool_name, may_be_tool_of, tool_name};
use clinch_mcp::registered::launch::Terms;
use clinch_mcp::registered::{Registrations, merge};
use clinch_mcp::{Server, settings};
use clinch_store::permissions::PermissionStore;
use futures::future::join_all;
use serde_json::Value;

use super::tool::Provider;
use super::{Session, Tool};

#[derive(Default)]
pub(super) struct Upstream {
    connections: Mutex<Option<Vec<Arc<Connection>>>>,
}

struct Connection {
    client: Arc<Client>,
    /// The client's list when it was last asked, and the tools that were made of it.
    listed: Mutex<(Arc<[RemoteTool]>, Vec<Tool>)>,
}

/// A server's tool.
pub struct Remote {
    client: Arc<Client>,
    /// The server's own name for it.
    name: String,
}

impl Session {
    /// Connects every enabled server, or brings its tools up to date. One that fails is a warning.
    pub async fn connect_servers(&self) {
        let connections = self.connections();
        let lists = connections.iter().map(|server| server.refresh());
        for error in join_all(lists).await.into_iter().filter_map(Result::err) {
            self.supervisor.warn(error);
        }
    }

    /// Ends a server's connection, and makes another from its settings as they are now. Returns how
    /// many tools it has, or `None` if the session is not to have such a server.
    pub async fn restart_server(&self, name: &str) -> Result<Option<usize>, Error> {
        let mut servers = self.enabled_servers(&PermissionStore::read(&self.dirs.cline)?);
        servers.retain(|server| server.name == name);
        let new = servers.pop().map(|server| self.connection(server));
        let (old, mut connections): (Vec<_>, Vec<_>) = (self.connections().into_iter())
            .partition(|connection| connection.client.server().name == name);
        connections.extend(new.clone());
        *self.upstream.connections.lock().unwrap() = Some(connections);
        join_all(old.iter().map(|connection| connection.client.close())).await;
        match new {
            Some(connection) => Ok(Some(connection.refresh().await?.len())),
            None => Ok(None),
        }
    }

    /// By its name in the set, or by `<server>__<tool>` as the server spells it.
    pub(super) async fn find_remote_tool(&self, name: &str) -> Result<Option<Tool>, Error> {
        if !may_be_tool_name(name) {
            return Ok(None);
        }
        let mut failure = None;
        let connections = self.connections().into_iter().rev();
        for connection in connections.filter(|it| may_be_tool_of(&it.client.server().name, name)) {
            let is_meant = |tool: &Tool| match tool.provider() {
                Provider::Server(remote) => tool.name() == name || remote.spelling() == name,
                _ => false,
            };
            match Box::pin(connection.refresh()).await {
                Ok(tools) => match tools.into_iter().find(is_meant) {
                    Some(tool) => return Ok(Some(tool)),
                    None => continue,
                },
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    fn connections(&self) -> Vec<Arc<Connection>> {
        self.connections_from(&[])
    }

    /// Takes over the connections whose settings are still the same.
    pub(super) fn inherit_connections(&self, earlier: &Upstream) {
        self.connections_from(&earlier.opened());
    }

    fn connections_from(&self, known: &[Arc<Connection>]) -> Vec<Arc<Connection>> {
        let connection = |server: Server| {
            let same = known.iter().find(|known| *known.client.server() == server);
            same.cloned().unwrap_or_else(|| self.connection(server))
        };
        let open = || {
            let servers = self.enabled_servers(&self.supervisor.permissions);
            servers.into_iter().map(connection).collect()
        };
        let mut connections = self.upstream.connections.lock().unwrap();
        connections.get_or_insert_with(open).clone()
    }

    fn enabled_servers(&self, permissions: &PermissionStore) -> Vec<Server> {
        if !self.options.has_servers {
            return Vec::new();
        }
        let supervisor = &self.supervisor;
        let configured = settings::read(&self.dirs, &supervisor.workspace, permissions);
        for problem in configured.problems {
            supervisor.warn(problem);
        }
        let registered = self.plugins.iter().map(|plugin| {
            let values = &plugin.contributions.mcp_servers;
            Registrations::of(&plugin.worker, values, permissions, &supervisor.grants)
        });
        let terms = Terms {
            cline_dir: self
                .options
                .cline_dir
                .as_ref()
                .map(|_| self.dirs.cline.clone()),
            workspace: supervisor.workspace.clone(),
            grants: supervisor.grants.clone(),
            max_memory: supervisor.limits.max_memory,
        };
        let mut servers = merge(configured.servers, registered, supervisor, &terms);
        servers.retain(|server| !server.is_disabled);
        servers
    }

    fn connection(&self, server: Server) -> Arc<Connection> {
        let listener = self.supervisor.listener.clone();
        let host = Host {
            workspace: self.supervisor.workspace.clone(),
            cline_dir: self.dirs.cline.clone(),
            warn: Arc::new(move |error| listener(Event::Warning(error))),
            on_tools_changed: self.options.on_tools_changed.clone(),
        };
        Arc::new(Connection {
            client: Arc::new(Client::new(server, host)),
            listed: Mutex::default(),
        })
    }
}

impl Upstream {
    pub fn known_tools(&self) -> Vec<Tool> {
        let tools = |server: &Arc<Connection>| server.listed.lock().unwrap().1.clone();
        self.opened().iter().flat_map(tools).collect()
    }

    /// Those that no other session has taken over.
    pub async fn close(self) {
        let connections = self.connections.into_inner().unwrap().into_iter().flatten();
        let own = connections.filter_map(Arc::into_inner);
        join_all(own.map(async |server| server.client.close().await)).await;
    }

    fn opened(&self) -> Vec<Arc<Connection>> {
        self.connections.lock().unwrap().clone().unwrap_or_default()
    }
}

impl Connection {
    async fn refresh(&self) -> Result<Vec<Tool>, Error> {
        let list = self.client.tools().await?;
        let mut listed = self.listed.lock().unwrap();
        if !Arc::ptr_eq(&listed.0, &list) {
            *listed = (
                list.clone(),
                list.iter().map(|tool| self.tool(tool)).collect(),
            );
        }
        Ok(listed.1.clone())
    }

    fn tool(&self, listed: &RemoteTool) -> Tool {
        let mut definition = listed.definition.clone();
        let name = tool_name(&self.client.server().name, &listed.name);
        definition.insert("name".to_owned(), name.into());
        let remote = Remote {
            client: self.client.clone(),
            name: listed.name.clone(),
        };
        Tool::new(definition, Provider::Server(remote))
    }
}

impl Remote {
    pub fn server(&self) -> &Server {
        self.client.server()
    }

    pub(super) fn is_auto_approved(&self) -> bool {
        self.server().auto_approve.contains(&self.name)
    }

    pub(super) async fn call(&self, input: Value, on_update: OnUpdate) -> Result<Value, Error> {
        self.client.call(&self.name, input, Some(on_update)).await
    }

    fn spelling(&self) -> String {
        format!("{}__{}", self.server().name, self.name)
    }
}
