//! Gets the files of a plugin or a dependency. Start at `fetcher`, which picks the way by source.

mod cache;
pub mod fetcher;
mod git;
mod http;
pub mod integrity;
pub mod manifest;
pub mod registry;
pub mod unpack;
