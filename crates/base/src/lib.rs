//! What every other crate builds on: errors, files, paths, module resolution, and the protocol
//! between the host and a worker.

pub mod agent_dirs;
pub mod backoff;
pub mod blocking;
pub mod bom;
pub mod checked_file;
pub mod dirs;
pub mod error;
pub mod event;
mod failure;
pub mod files;
pub mod footprint;
pub mod imports;
pub mod json;
pub mod lines;
pub mod memory;
pub mod network;
pub mod protocol;
pub mod providers;
mod real_path;
pub mod redact;
pub mod resolve;
pub mod skill;
pub mod text;
pub mod tls;

pub use error::{Error, ErrorKind};
pub use event::Event;
