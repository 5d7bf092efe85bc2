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

mod options;
mod session;

pub use clinch_base::{Error, ErrorKind, Event};

pub use self::options::SessionOptions;
pub use self::session::{Session, Tool};
