//! A plugin's npm dependencies, with no npm: resolved by Deno's resolver, and laid out as npm does.

pub mod bins;
pub mod layout;
pub mod name;
mod packages;
pub mod populate;
mod production;
pub mod registry;
pub mod resolve;
pub mod scripts;
