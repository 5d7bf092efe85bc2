//! The installer, against loopback servers and with no `node` or `npm` on `PATH`.

mod archives;
mod crashes;
mod credentials;
mod dependencies;
mod entries;
mod lock;
pub mod machine;
mod managing;
mod network;
pub mod packages;
mod permissions;
mod scripts;
pub mod server;
mod sources;
mod tracer;
mod transactions;
mod updates;
