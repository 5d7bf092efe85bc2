//! A plugin's npm dependencies, with no npm: resolved by Deno's resolver, and laid out as npm does.

pub mod bins;
pub mod layout;
mod packages;
pub mod populate;
pub mod resolve;
pub mod scripts;
