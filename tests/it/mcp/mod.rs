//! MCP servers.

mod client;
mod registered;
mod settings;
