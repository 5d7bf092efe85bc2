//! Turns a fault into an error for the user, with its context and a remedy, and without secrets.

use clinch_base::{Error, ErrorKind};
use rmcp::transport::auth::WWWAuthenticateParams;

use super::fault::{Fault, Stage};
use super::state::ConnectionState;
use crate::{Server, Source, Transport};

const MAX_CAUSE_CHARS: usize = 4000;

impl Fault {
    fn kind(&self, stage: Stage) -> ErrorKind {
        match self {
            Self::Settings(_) | Self::File(_) => ErrorKind::Configuration,
            Self::TimedOut(_) | Self::Unmatched(..) => ErrorKind::TimedOut,
            Self::Unauthorized(..) | Self::Login(_) => ErrorKind::Unauthorized,
            Self::Protocol(_) | Self::Framed | Self::TooLarge => ErrorKind::Protocol,
            Self::Rpc(_) if matches!(stage, Stage::Calling(_)) => ErrorKind::Threw,
            Self::Rpc(_) => ErrorKind::Protocol,
            Self::Lost | Self::Exited(_) if stage != Stage::Connecting => ErrorKind::Crashed,
            _ => ErrorKind::Unreachable,
        }
    }

    fn help(&self, server: &Server, stage: Stage) -> Option<String> {
        let edit = |options| remedy(server, options);
        Some(match self {
            Self::TimedOut(_) => format!("allow it longer: {}", edit("--timeout SECONDS")),
            Self::Unmatched(..) => {
                "that error is the likely cause, so more time would not help".to_owned()
            }
            Self::WrongTransport => match server.transport {
                Transport::Sse { .. } => edit("--transport http"),
                _ => edit("--transport sse"),
            },
            Self::Unauthorized(..) if server.has_authorization() => {
                format!("check its Authorization header {}", place(server))
            }
            Self::Unauthorized(_, challenge) => {
                let options = challenge.as_deref().and_then(scope_option);
                let login = command("login", server, &options.unwrap_or_default());
                format!("run `{login}`")
            }
            Self::Login(_) if stage != Stage::LoggingIn => {
                format!("run `{}`", command("login", server, ""))
            }
            Self::Redirected(_) | Self::EndpointElsewhere(_) => {
                format!(
                    "if you trust that address, make it the url {}",
                    place(server)
                )
            }
            Self::Lost | Self::Exited(_) if matches!(stage, Stage::Calling(_)) => {
                "the call may have taken effect, so it was not repeated".to_owned()
            }
            Self::Settings(_) => format!("correct its entry {}", place(server)),
            _ if self.kind(stage) != ErrorKind::Unreachable => return None,
            _ => match server.transport {
                Transport::Stdio(_) => format!("check its command {}", place(server)),
                _ => format!("check that it is running, and its url {}", place(server)),
            },
        })
    }
}

impl ConnectionState {
    pub fn error(&self, stage: Stage, fault: Fault) -> Error {
        let fault = match fault {
            Fault::Lost => self.ending().unwrap_or(fault),
            Fault::TimedOut(limit) => (self.exchanges.stray_error()).map_or(fault, |error| {
                Fault::Unmatched(limit, Box::new(Fault::Rpc(error)))
            }),
            other => other,
        };
        let server = &*self.server;
        let activity = match (stage, &server.transport.masked()) {
            // The command is clinch's own `mcp exec`, which says nothing of the server.
            (Stage::Connecting, Transport::Stdio(_)) if server.is_plugins() => {
                ": cannot start".to_owned()
            }
            (Stage::Connecting, Transport::Stdio(stdio)) => {
                format!(": cannot start {:?}", stdio.command)
            }
            (
                Stage::Connecting,
                Transport::Sse { remote, .. } | Transport::StreamableHttp(remote),
            ) => format!(": cannot connect to {}", remote.url),
            (Stage::LoggingIn, _) => ": cannot log in".to_owned(),
            (Stage::Listing, _) => ": cannot list its tools".to_owned(),
            (Stage::Calling(tool), _) => format!(", tool {tool:?}"),
            (Stage::Idle, _) => String::new(),
        };
        let cause = match (&fault, &server.transport) {
            (Fault::WrongTransport, Transport::Sse { is_assumed, .. }) => match is_assumed {
                true => "it speaks Streamable HTTP, and an entry with no type means SSE".into(),
                false => "it speaks Streamable HTTP, not SSE".into(),
            },
            (Fault::WrongTransport, _) => "it speaks SSE, not Streamable HTTP".into(),
            _ => self.secrets.mask(&fault.to_string()),
        };
        let name = &server.name;
        let cause = format!("MCP server {name:?}{activity}: {cause:.MAX_CAUSE_CHARS$}");
        let error = Error::new(fault.kind(stage), cause).with_output(&self.last_output());
        let error = server.annotate(error);
        match fault.help(server, stage) {
            Some(help) => error.with_help(help),
            None => error,
        }
    }
}

/// Makes the `--scope` option, if the challenge says that the login lacks a scope.
fn scope_option(challenge: &str) -> Option<String> {
    // The base URL only resolves the metadata's address, which is not needed here.
    let params = WWWAuthenticateParams::parse(challenge, &"http://localhost".parse().ok()?);
    let is_lacking = params.is_insufficient_scope();
    let scope = params.scope.filter(|_| is_lacking)?;
    Some(format!("--scope={}", shlex::try_quote(&scope).ok()?))
}

/// Where the server's command or address is chosen. A plugin's entry in the settings only copies it.
fn place(server: &Server) -> String {
    let plugin = server.owner.as_ref().map(|owner| &owner.plugin_name);
    match (plugin, &server.source) {
        (Some(name), _) | (None, Source::Plugin(name)) => format!("in plugin {name:?}"),
        (None, Source::Cline(path) | Source::User(path) | Source::Project(path)) => {
            format!("in {}", path.display())
        }
    }
}

fn remedy(server: &Server, options: &str) -> String {
    match &server.source {
        Source::Plugin(name) => format!("plugin {name:?} has to register it otherwise"),
        _ => format!("run `{}`", command("edit", server, options)),
    }
}

/// Makes a command that can be pasted into a shell, whatever the server is called.
pub fn command(verb: &str, server: &Server, options: &str) -> String {
    let name = shlex::try_quote(&server.name).unwrap_or("NAME".into());
    let words = match server.name.starts_with('-') {
        true => [verb, options, "--", &name],
        false => [verb, &name, options, ""],
    };
    let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
    format!("clinch mcp {}", words.join(" "))
}
