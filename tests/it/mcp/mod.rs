//! MCP servers.

mod registered;
