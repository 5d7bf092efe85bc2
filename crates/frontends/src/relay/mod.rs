//! Hosts plugins for the stock Cline. Cline runs `runtime-js/relay` in place of its own bootstrap,
//! and that starts a [`Host`], which speaks Cline's protocol on one side and ours on the other.

mod host;
mod hosted;
mod installation;
mod probe;
mod start;
mod wire;

pub use self::host::Host;
pub use self::installation::{Installation, Settings};
pub use self::probe::{Support, support};
