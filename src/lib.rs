//! Runs Cline `AgentPlugin` modules in embedded V8, each in a confined process of its own.
//!
//! A [`Session`] finds plugins, starts them and calls them. It needs a Tokio runtime with I/O and
//! timers enabled, and the path of a `clinch` binary to run as the worker.
//!
//! ```no_run
//! use clinch::{Session, SessionOptions};
//! use serde_json::json;
//!
//! # async fn example() -> Result<(), clinch::Error> {
//! let options = SessionOptions::new("/usr/local/bin/clinch").plugin("weather.ts");
//! let session = Session::start(options).await?;
//! let forecast = session.call_tool("get_weather", json!({ "city": "Oslo" })).await?;
//! session.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! `examples/embed.rs` is a whole program, which uses all that is public.

#![warn(missing_docs, clippy::print_stdout, clippy::print_stderr)]

mod agent;
mod backoff;
mod blocking;
mod cli;
mod doctor;
mod error;
mod event;
mod failure;
mod files;
mod install;
mod json;
mod keeper;
mod mcp;
mod network;
mod npmrc;
mod permissions;
mod protocol;
mod redact;
mod relay;
mod scaffold;
mod serve;
mod session;
mod store;
mod supervisor;
mod testing;
mod text;
mod tools;
mod validate;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

pub use error::Error;
pub(crate) use error::ErrorKind;
pub use event::Event;
pub use session::{Session, SessionOptions, Tool};

/// The whole `clinch` program. The name that it was started under decides what it is: a plugin's
/// keeper and worker, a stand-in for `node`, or the command line.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let argv0 = PathBuf::from(args.next().unwrap_or_default());
    match argv0.file_name().and_then(|name| name.to_str()) {
        Some(protocol::WORKER_NAME) => keeper::main(),
        Some("node") => worker::node::main(&argv0, args),
        _ => cli::main(),
    }
}
