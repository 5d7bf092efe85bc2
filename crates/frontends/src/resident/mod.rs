//! Sessions that outlast the commands which use them, so that plugins keep their state.
//!
//! A [`Client`] asks the resident at an [`Address`], and starts it if there is none. It blocks and
//! needs no runtime, since a client's whole life is one request. The process that it starts becomes
//! a [`Resident`], under a janitor that clears up however it ends. It answers either an
//! agent's [`Events`] or the user's [`Commands`].

mod address;
mod client;
mod commands;
mod console;
mod environment;
mod events;
mod janitor;
mod protocol;
mod record;
mod server;
mod sessions;

pub use self::address::Address;
pub use self::client::Client;
pub use self::commands::{Commands, Opening};
pub use self::console::{Console, Conversation, Cue, Terminal};
pub use self::events::Events;
pub use self::protocol::{MAX_INPUT_BYTES, Order, Task};
pub use self::record::{Record, Running, list, stop};
pub use self::server::{Resident, Role};
