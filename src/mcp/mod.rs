//! The Model Context Protocol: the servers that are configured, and clients for them.

mod server;

pub use self::server::{Remote, Server, Source, Stdio, Transport};
