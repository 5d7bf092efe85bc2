//! The installer, against loopback servers and with no `node` or `npm` on `PATH`.

mod archives;
mod crashes;
mod credentials;
mod dependencies;
mod entries;
mod lock;
mod machine;
mod managing;
mod network;
mod packages;
mod permissions;
mod scripts;
mod server;
mod sources;
mod updates;
