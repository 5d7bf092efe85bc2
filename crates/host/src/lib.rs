//! The one way to run a plugin's code.
//!
//! A [`Host`] is built from a [`HostConfig`] and a [`Purpose`]. [`Host::start`] then takes each plugin
//! through four steps: `selection` picks it, `spawn` has the sandbox confine a worker for it,
//! `process` talks to that worker, and `load` imports the plugin and sets it up.
//! Nothing here runs V8.

mod access_log;
mod advice;
mod config;
pub mod description;
mod events;
mod fingerprint;
pub mod guards;
mod host;
mod identity;
mod key_host;
mod leases;
mod load;
pub mod log;
mod own_data;
mod package;
mod plugin;
mod plugin_set;
mod process;
mod projects;
mod recall;
mod selection;
mod spawn;
mod supplied;
mod witness;
mod worker;
pub mod workspace;

pub use self::access_log::{ObservedAccess, Observer};
pub use self::config::{Check, Debugging, HostConfig, Laziness, Purpose, Tracking};
pub use self::events::{History, HookEvent};
pub use self::host::Host;
pub use self::identity::Identity;
pub use self::plugin::{Loaded, Plugin, Registered};
pub use self::plugin_set::PluginSet;
pub use self::process::{CallOptions, OnUpdate, WorkerProcess};
pub use self::spawn::{Script, ServerSpec};
pub use self::worker::Worker;
