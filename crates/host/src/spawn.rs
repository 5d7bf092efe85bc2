//! Asks the sandbox for each kind of confined process: a worker, an MCP server or a script.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clinch_base::blocking::blocking;
use clinch_base::files::{RealPath, real_path};
use clinch_base::imports::{self, Scan};
use clinch_sandbox::log::{Destination, Entry};
use clinch_sandbox::plan::{PluginPaths, Program, ServerCommand};
use clinch_sandbox::{Confined, Grants, ProcessSpec, Resources};

use crate::config::Purpose;
use crate::host::Host;
use crate::identity::Identity;

/// A stdio MCP server that a plugin has registered.
pub struct ServerSpec {
    pub name: String,
    pub plugin: Identity,
    pub command: ServerCommand,
    pub input: OwnedFd,
    /// The server's own grants. It has none of its plugin's.
    pub grants: Grants,
    pub data: Option<RealPath>,
    /// Variables of the user's that it does not get, whatever is granted.
    pub withheld: Vec<String>,
}

/// A package's install script.
pub struct Script {
    pub command: String,
    pub cwd: PathBuf,
    /// The staged install, which it may write.
    pub tree: RealPath,
    pub variables: Vec<(OsString, OsString)>,
    pub output: OwnedFd,
    pub log: Option<Destination>,
}

impl Host {
    /// `entry` is where the plugin's entry file really is, `scan` is of that, and `socket` is the
    /// worker's end of its connection.
    pub(crate) async fn spawn_runtime(
        self: &Arc<Self>,
        plugin: &Arc<Identity>,
        entry: &RealPath,
        scan: Scan,
        socket: OwnedFd,
        output: OwnedFd,
    ) -> io::Result<Confined> {
        let (label, plugin, entry) = (plugin.label(), plugin.clone(), entry.clone());
        self.spawn(Some(&label), move |host| {
            let cache = host.cache_folder(&plugin, &entry, &scan);
            let supplied = host.supplied_packages(&entry);
            let mut spec = host.spec(
                Program::Worker {
                    paths: PluginPaths {
                        entry: entry.to_path_buf(),
                        node: host.node().to_owned(),
                        cache: cache.clone().map(PathBuf::from),
                        supplied: supplied.iter().map(|it| it.to_path_buf()).collect(),
                    },
                    inspector: host.config.debugging.as_ref().map(|it| it.inspector),
                },
                host.cwd(),
            );
            spec.grants = plugin.grants.clone();
            spec.is_audited = host.config.is_audited;
            // Only the agent's loop runs for this purpose, and the user chose its host.
            spec.trusts_names = matches!(host.purpose, Purpose::Internal);
            host.add_plugin(&mut spec, &plugin, &entry, &scan.nearby);
            spec.code.extend(supplied);
            spec.private.extend(cache);
            if matches!(host.purpose, Purpose::Live) {
                spec.data = host.data_folder(&plugin);
            }
            (spec.input, spec.output) = (Some(socket), Some(output));
            spec
        })
        .await
    }

    /// The server has this process's standard streams.
    pub async fn spawn_server(self: &Arc<Self>, server: ServerSpec) -> io::Result<Confined> {
        self.spawn(None, move |host| {
            let (plugin, pwd) = (server.plugin, server.command.cwd.clone());
            let entry = real_path(&plugin.entry);
            // The keeper enters the server's own folder only once it is confined.
            let mut spec = host.spec(Program::Server(server.command), host.cwd());
            spec.variables.push(("PWD".into(), pwd.into()));
            spec.grants = server.grants;
            host.add_plugin(&mut spec, &plugin, &entry, &imports::nearby_files(&entry));
            if let Some(log) = &mut spec.log {
                log.source.server = Some(Entry::short_name(&server.name));
            }
            spec.input = Some(server.input);
            spec.data = server.data;
            spec.withheld = server.withheld;
            spec
        })
        .await
    }

    pub async fn spawn_script(self: &Arc<Self>, script: Script) -> io::Result<Confined> {
        self.spawn(None, move |host| {
            let mut spec = host.spec(Program::Shell(script.command), script.cwd);
            spec.private.push(script.tree);
            spec.resources.processes = host.limits().resources().processes;
            spec.variables.extend(script.variables);
            spec.output = Some(script.output);
            spec.log = script.log;
            spec
        })
        .await
    }

    /// The lasting folder of one of a plugin's MCP servers.
    pub fn server_folder(&self, plugin: &Identity, server: &str) -> Option<RealPath> {
        self.state.server_folder(&plugin.owner.id, server)
    }

    /// The link that stands in for `node`.
    pub fn node(&self) -> &Path {
        self.state.node_link()
    }

    /// The `PATH` of every confined process.
    pub fn search_path(&self) -> OsString {
        self.state.search_path()
    }

    /// Working out a policy reads many files, so that is done off the runtime's thread.
    async fn spawn(
        self: &Arc<Self>,
        label: Option<&str>,
        spec: impl FnOnce(&Self) -> ProcessSpec + Send + 'static,
    ) -> io::Result<Confined> {
        let host = self.clone();
        let (process, warnings) = blocking(move || host.sandbox.spawn(spec(&host))).await?;
        for warning in warnings {
            self.warn(
                label
                    .iter()
                    .fold(warning, |warning, label| warning.about(label)),
            );
        }
        Ok(process)
    }

    /// What every process of this host gets.
    fn spec(&self, program: Program, cwd: PathBuf) -> ProcessSpec {
        ProcessSpec {
            program,
            grants: self.config.grants.clone(),
            without: Default::default(),
            resources: Resources::default(),
            secret_patterns: self.secret_patterns(),
            is_audited: false,
            trusts_names: false,
            registration: None,
            log: None,
            lock_folder: self.state.jobs_folder(),
            own: None,
            code: Vec::new(),
            private: match &self.purpose {
                Purpose::Live => Vec::new(),
                Purpose::Check(check) => vec![check.scratch.clone()],
                Purpose::Internal => vec![real_path(self.workspace())],
            },
            data: None,
            variables: vec![
                ("PATH".into(), self.search_path()),
                ("PWD".into(), cwd.clone().into()),
            ],
            withheld: match &self.purpose {
                Purpose::Check(check) => check.withheld.clone(),
                Purpose::Live | Purpose::Internal => Vec::new(),
            },
            input: None,
            output: None,
            cwd,
        }
    }

    /// What a plugin's worker and its servers have in common. `imports` are the files that `entry`
    /// seems to import.
    fn add_plugin(
        &self,
        spec: &mut ProcessSpec,
        plugin: &Identity,
        entry: &RealPath,
        imports: &[PathBuf],
    ) {
        spec.without.clone_from(&plugin.without);
        spec.resources = plugin.limits.resources();
        spec.log = self.log.for_keeper(plugin);
        spec.own = Some(plugin.owner.files.clone());
        spec.code = plugin.owner.code(entry, imports, &self.sandbox.home);
        if matches!(self.purpose, Purpose::Live) {
            spec.registration = self.state.registration(&plugin.owner, self.workspace());
        }
    }

    fn cache_folder(&self, plugin: &Identity, entry: &RealPath, scan: &Scan) -> Option<RealPath> {
        let owner = &plugin.owner;
        let lasting = match &self.purpose {
            // A debugger needs the source, and source maps.
            _ if self.config.debugging.is_some() => return None,
            Purpose::Live => entry.to_path_buf(),
            Purpose::Check(check) => check
                .cache_for
                .as_ref()?
                .join(entry.strip_prefix(&owner.path).ok()?),
            Purpose::Internal => return None,
        };
        let contents = (
            owner.record.as_ref().map(|record| &record.plugin),
            &scan.digest,
        );
        self.state
            .cache_folder(&lasting, entry, &contents, &plugin.grants)
    }
}
