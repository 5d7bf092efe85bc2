//! A session joins plugins, MCP servers and the built-in tools in one set, and takes every call of
//! any of them down one path. `tool_call` is that path, and `approval` decides who must be asked.

mod approval;
pub mod commands;
mod config;
mod execution;
mod hooks;
mod input;
mod plugin_tools;
mod prompt;
mod recording;
mod remote_tool;
mod servers;
mod session;
mod tool;
mod tool_call;
mod tool_set;
mod upstream;
mod user;

pub use self::config::SessionConfig;
pub use self::session::Session;
pub use self::tool::{Tool, ToolSource};
pub use self::tool_call::{Caller, ToolCall, Turn, as_result};
pub use self::user::{Approval, Decision, User};
