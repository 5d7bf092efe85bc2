//! The ways in which talking to a server fails.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

use clinch_base::Error;
use http::StatusCode;
use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use url::Origin;

const MAX_MESSAGE_MIB: usize = 32;
pub const MAX_MESSAGE_BYTES: usize = MAX_MESSAGE_MIB << 20;
/// The code of an error that came without one.
pub const NO_CODE: ErrorCode = ErrorCode(0);

/// A fault's text may hold secrets, so show it only through `ConnectionState::error`, which masks
/// them.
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
    /// The time ran out after this error, which named no request.
    Unmatched(Duration, Box<Self>),
    /// The status is 401 or 403, and the text is the `WWW-Authenticate` header.
    Unauthorized(StatusCode, Option<String>),
    /// OAuth failed.
    Login(String),
    /// The file in which logins are kept cannot be used.
    File(Error),
    /// The server answered with some other failing status, and this body.
    Status(StatusCode, String),
    /// The server answers, but not in the way that this transport requires.
    BadResponse(String),
    /// The server redirects to this other origin, which must not be sent the headers.
    Redirected(Origin),
    /// The event stream's endpoint is at this other origin, which must not be sent them either.
    EndpointElsewhere(Origin),
    /// The server answers on the other remote transport.
    WrongTransport,
    /// The server writes a header before each message.
    Framed,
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
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings(cause)
            | Self::Unreachable(cause)
            | Self::BadResponse(cause)
            | Self::Login(cause)
            | Self::Protocol(cause) => f.write_str(cause),
            Self::File(error) => error.fmt(f),
            Self::Expired => f.write_str("it has ended the session"),
            Self::Lost => f.write_str("the connection was lost"),
            Self::Exited(status) => write!(f, "its process ended ({status})"),
            Self::TimedOut(limit) => write!(f, "no answer within {} s", limit.as_secs_f64()),
            Self::Unmatched(limit, error) => write!(
                f,
                "{}, only an error that names no request: {error}",
                Self::TimedOut(*limit)
            ),
            Self::Unauthorized(status, _) => write!(f, "it needs authorisation ({status})"),
            Self::Status(status, body) if body.is_empty() => write!(f, "it answered {status}"),
            Self::Status(status, body) => write!(f, "it answered {status}: {body}"),
            Self::Redirected(origin) => write!(
                f,
                "its redirect to another origin, {}, is not followed",
                origin.ascii_serialization()
            ),
            Self::EndpointElsewhere(origin) => write!(
                f,
                "its message endpoint at another origin, {}, is not used",
                origin.ascii_serialization()
            ),
            Self::WrongTransport => f.write_str("it speaks another transport"),
            Self::Framed => f.write_str("it writes a `Content-Length` header, and takes none"),
            Self::TooLarge => write!(f, "a message is over the limit of {MAX_MESSAGE_MIB} MiB"),
            Self::Rpc(error) if error.code == NO_CODE => f.write_str(&error.message),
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
