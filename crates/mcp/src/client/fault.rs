//! The ways in which talking to a server fails, and what the user is told of each.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

use clinch_base::{Error, ErrorKind};
use http::StatusCode;
use rmcp::ErrorData;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::auth::WWWAuthenticateParams;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::link::{Link, MAX_MESSAGE_MIB};
use crate::{Server, Source, Transport};

const MAX_CAUSE_CHARS: usize = 4000;

/// Its texts may hold secrets: [`Link::error`] is the only way out.
#[derive(Clone, Debug)]
pub enum Fault {
    /// The entry cannot be used as it is.
    Settings(String),
    /// The program could not be started, or the address reached.
    Unreachable(String),
    /// The session had ended before the request arrived.
    Expired,
    /// The connection ended, perhaps with a request under way.
    Lost,
    Exited(ExitStatus),
    TimedOut(Duration),
    /// 401 or 403, with its `WWW-Authenticate`.
    Unauthorized(StatusCode, Option<String>),
    /// OAuth failed.
    Login(String),
    /// Where logins are kept cannot be used.
    File(Error),
    /// Any other failure in HTTP, with the start of its body.
    Status(StatusCode, String),
    /// It answers, but not as this transport has it.
    Foreign(String),
    /// It would have the headers sent to this other origin.
    Elsewhere(String),
    /// It does answer on the other remote transport.
    WrongTransport,
    TooLarge,
    Rpc(ErrorData),
    Protocol(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage<'a> {
    Connecting,
    LoggingIn,
    Listing,
    Calling(&'a str),
    Idle,
}

impl Fault {
    /// Whether the server is sure not to have acted on the request.
    pub fn is_undelivered(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Expired)
    }

    fn kind(&self, stage: Stage) -> ErrorKind {
        match self {
            Self::Settings(_) | Self::File(_) => ErrorKind::Configuration,
            Self::TimedOut(_) => ErrorKind::TimedOut,
            Self::Unauthorized(..) | Self::Login(_) => ErrorKind::Unauthorized,
            Self::Protocol(_) | Self::TooLarge => ErrorKind::Protocol,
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
            Self::Elsewhere(_) => {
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

impl Link {
    pub fn error(&self, stage: Stage, fault: Fault) -> Error {
        let fault = match fault {
            Fault::Lost => self.ending().unwrap_or(fault),
            other => other,
        };
        let server = &*self.server;
        let context = match (stage, &server.transport.masked()) {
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
        let cause = format!("MCP server {name:?}{context}: {cause:.MAX_CAUSE_CHARS$}");
        let error = Error::new(fault.kind(stage), cause).with_output(&self.last_output());
        match fault.help(server, stage) {
            Some(help) => error.with_help(help),
            None => error,
        }
    }
}

/// For a challenge which says that the login does not cover the request.
fn scope_option(challenge: &str) -> Option<String> {
    // Only the metadata's address, which is not wanted here, is read against the base.
    let params = WWWAuthenticateParams::parse(challenge, &"http://localhost".parse().ok()?);
    let is_lacking = params.is_insufficient_scope();
    let scope = params.scope.filter(|_| is_lacking)?;
    Some(format!("--scope={}", shlex::try_quote(&scope).ok()?))
}

fn place(server: &Server) -> String {
    match &server.source {
        Source::Cline(path) | Source::User(path) | Source::Project(path) => {
            format!("in {}", path.display())
        }
        Source::Plugin(name) => format!("in plugin {name:?}"),
    }
}

fn remedy(server: &Server, options: &str) -> String {
    match &server.source {
        Source::Plugin(name) => format!("plugin {name:?} has to register it otherwise"),
        _ => format!("run `{}`", command("edit", server, options)),
    }
}

/// One that can be pasted into a shell, whatever the server is called.
pub fn command(verb: &str, server: &Server, options: &str) -> String {
    let name = shlex::try_quote(&server.name).unwrap_or("NAME".into());
    let words = match server.name.starts_with('-') {
        true => [verb, options, "--", &name],
        false => [verb, &name, options, ""],
    };
    let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
    format!("clinch mcp {}", words.join(" "))
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings(cause)
            | Self::Unreachable(cause)
            | Self::Foreign(cause)
            | Self::Login(cause)
            | Self::Protocol(cause) => f.write_str(cause),
            Self::File(error) => error.fmt(f),
            Self::Expired => f.write_str("it has ended the session"),
            Self::Lost => f.write_str("the connection was lost"),
            Self::Exited(status) => write!(f, "its process ended ({status})"),
            Self::TimedOut(limit) => write!(f, "no answer within {} s", limit.as_secs_f64()),
            Self::Unauthorized(status, _) => write!(f, "it needs authorisation ({status})"),
            Self::Status(status, body) if body.is_empty() => write!(f, "it answered {status}"),
            Self::Status(status, body) => write!(f, "it answered {status}: {body}"),
            Self::Elsewhere(origin) => write!(f, "it points to another origin, {origin}"),
            Self::WrongTransport => f.write_str("it speaks another transport"),
            Self::TooLarge => write!(f, "a message is over the limit of {MAX_MESSAGE_MIB} MiB"),
            Self::Rpc(error) => write!(f, "{} (error {})", error.message, error.code.0),
        }
    }
}

impl std::error::Error for Fault {}

impl From<DynamicTransportError> for Fault {
    fn from(DynamicTransportError { error, .. }: DynamicTransportError) -> Self {
        match error.downcast_ref::<StreamableHttpError<Self>>() {
            Some(StreamableHttpError::Client(fault)) => fault.clone(),
            _ => error.downcast_ref().cloned().unwrap_or(Self::Lost),
        }
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Rpc(error),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::Lost,
            other => Self::Protocol(other.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::JsonRpcError(error) => Self::Rpc(error),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::ConnectionClosed(_) => Self::Lost,
            ClientInitializeError::NoCompatibleProtocolVersion {
                server_supported, ..
            } => {
                let versions: Vec<_> = server_supported.iter().map(ToString::to_string).collect();
                Self::Protocol(format!(
                    "it speaks version {} of the protocol, which clinch does not",
                    versions.join(", ")
                ))
            }
            other => Self::Protocol(other.to_string()),
        }
    }
}
