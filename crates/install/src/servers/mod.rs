//! The MCP servers that installed plugins register.

mod declared;
mod settings;

pub use self::declared::{Server, ServerReport, needs};
