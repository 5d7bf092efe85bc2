//! Installs a plugin's npm dependencies without npm, and lays them out as npm does.

pub mod bins;
pub mod layout;
mod packages;
pub mod populate;
pub mod resolve;
pub mod scripts;
