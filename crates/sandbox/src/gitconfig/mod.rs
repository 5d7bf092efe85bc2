//! git's settings without the credentials in them. git gives up if it cannot read its settings, and
//! a guard that asks git would then let everything through.
//!
//! Lines are picked and copied as they are: starting libgit2 takes longer than starting a plugin.

mod entries;
mod repository;
mod user;

pub use self::repository::{References, has_credentials, is_config, redacted};
pub use self::user::GitConfig;
