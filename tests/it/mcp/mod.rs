//! MCP servers.

mod registered;
mod settings;
