//! Fetches from git repositories through libgit2. Everything here blocks.

mod client;
mod credentials;
mod export;
mod refs;
mod remote;
mod smart_http;

pub use self::client::Git;
