//! The Model Context Protocol: the servers that are configured, and clients for them.

pub mod client;
mod logins;
mod masking;
pub mod registered;
mod server;
pub mod settings;
mod variables;

pub use self::server::{
    OAuthClient, PluginOwner, Remote, Server, Source, Stdio, Transport, is_address,
};
