//! The flags and values that several commands share, and what they set up.

pub mod check;
pub mod debug;
pub mod grants;
pub mod session;
pub mod store;
pub mod values;
