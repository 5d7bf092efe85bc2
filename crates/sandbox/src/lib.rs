//! What plugins may do: grants, limits and trust, and the rules that they become.
//! `docs/security.md` has the threat model.

pub mod advice;
mod environment;
mod gitconfig;
mod grants;
mod host_pattern;
pub mod keeper;
pub mod kernel;
mod placeholders;
pub mod plan;
mod policy;
mod sandbox;
mod system;

pub use self::environment::{PROXIES, is_harmless, verdict as variable_verdict};
pub use self::grants::{Grants, Permission};
pub use self::host_pattern::HostPattern;
pub use self::policy::{Access, Policy, Verdict};
pub use self::sandbox::{Enclosure, Sandbox, node_modules_above};
