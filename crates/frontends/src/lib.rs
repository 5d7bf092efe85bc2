//! The ways into a session, besides the command line. Each only translates between its own
//! protocol and the session or the host.

pub mod agent;
pub mod relay;
pub mod serve;
