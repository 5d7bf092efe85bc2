//! An MCP server, as it is configured.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clinch_base::{Error, ErrorKind};

use super::variables;

/// A configured server. Its texts may still hold `${env:NAME}`, which is expanded only at launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub name: String,
    pub transport: Transport,
    pub is_disabled: bool,
    /// The time limit for connecting, and for each request.
    pub timeout: Option<Duration>,
    /// The tools that need no approval, by the server's own names for them.
    pub auto_approve: Vec<String>,
    /// A client that is registered already, in place of dynamic registration.
    pub oauth_client: Option<OAuthClient>,
    /// The plugin that the entry was written for.
    pub owner: Option<PluginOwner>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OAuthClient {
    pub client_id: String,
    pub client_secret: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PluginOwner {
    /// The name that the plugin exports.
    pub plugin_name: String,
    /// The plugin's entry file.
    pub plugin_path: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    Stdio(Stdio),
    /// `is_assumed` is set if the entry states no type, which Cline takes for SSE.
    Sse {
        remote: Remote,
        is_assumed: bool,
    },
    StreamableHttp(Remote),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stdio {
    pub command: String,
    pub args: Vec<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

/// Where a server was declared.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// Cline's settings file, the only one that Cline reads.
    Cline(PathBuf),
    /// `mcp.json` in Cline's folder.
    User(PathBuf),
    /// A project's `.cline/mcp.json`.
    Project(PathBuf),
    /// A plugin, by its name.
    Plugin(String),
}

impl Server {
    /// Returns the transport with its variables expanded. It holds secrets: never save or print it.
    pub fn expanded(&self) -> Result<Transport, Error> {
        let mut transport = self.transport.clone();
        for text in transport.texts_mut() {
            *text = self.expand(text)?;
        }
        if transport
            .remote()
            .is_some_and(|remote| !is_address(&remote.url))
        {
            let cause = "with its variables expanded, its `url` is not an http or https address";
            return Err(self.source.error(&self.name, cause));
        }
        Ok(transport)
    }

    /// Returns the OAuth client with its variables expanded.
    pub(super) fn expanded_client(&self) -> Result<Option<OAuthClient>, Error> {
        let mut client = self.oauth_client.clone();
        if let Some(client) = &mut client {
            for text in client
                .client_secret
                .iter_mut()
                .chain([&mut client.client_id])
            {
                *text = self.expand(text)?;
            }
        }
        Ok(client)
    }

    fn expand(&self, text: &str) -> Result<String, Error> {
        variables::expand(text, |name| std::env::var(name).ok()).map_err(|name| {
            let cause = format!("it needs the variable {name}, which is not set");
            self.source.error(&self.name, &cause)
        })
    }

    /// Returns the variables that the OAuth client refers to.
    pub fn login_variables(&self) -> BTreeSet<String> {
        let clients = self.oauth_client.iter();
        let texts = clients.flat_map(|it| it.client_secret.iter().chain([&it.client_id]));
        texts
            .flat_map(|text| variables::names(text))
            .map(str::to_owned)
            .collect()
    }

    /// Whether the server has an `Authorization` header, which rules OAuth out.
    pub(super) fn has_authorization(&self) -> bool {
        let remote = self.transport.remote().into_iter();
        let mut headers = remote.flat_map(|remote| remote.headers.keys());
        headers.any(|name| name.eq_ignore_ascii_case("authorization"))
    }
}

impl Transport {
    /// Returns the transport's type as Cline spells it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Stdio(_) => "stdio",
            Self::Sse { .. } => "sse",
            Self::StreamableHttp(_) => "streamableHttp",
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Stdio(_) => None,
            Self::Sse { remote, .. } | Self::StreamableHttp(remote) => Some(remote),
        }
    }

    /// Returns the variables that the transport refers to.
    pub fn variables(&self) -> BTreeSet<String> {
        let mut copy = self.clone();
        let texts = copy.texts_mut();
        texts
            .iter()
            .flat_map(|text| variables::names(text))
            .map(str::to_owned)
            .collect()
    }

    /// Returns the texts in which variables are expanded.
    fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Stdio(stdio) => [&mut stdio.command]
                .into_iter()
                .chain(&mut stdio.args)
                .chain(&mut stdio.cwd)
                .chain(stdio.env.values_mut())
                .collect(),
            Self::Sse { remote, .. } | Self::StreamableHttp(remote) => [&mut remote.url]
                .into_iter()
                .chain(remote.headers.values_mut())
                .collect(),
        }
    }
}

impl Source {
    /// Returns the settings file, or `None` for a plugin.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Cline(path) | Self::User(path) | Self::Project(path) => Some(path),
            Self::Plugin(_) => None,
        }
    }

    /// Makes an error about the server `name` that this source declares.
    pub(super) fn error(&self, name: &str, cause: &str) -> Error {
        let cause = format!("MCP server {name:?}: {cause}");
        match self.path() {
            Some(path) => Error::file(path, cause),
            None => Error::new(ErrorKind::Configuration, cause),
        }
    }
}

pub fn is_address(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}
