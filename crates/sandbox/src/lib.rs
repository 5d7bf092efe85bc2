//! Confines a stranger's code. `docs/security.md` has the threat model.
//!
//! [`Sandbox::spawn`] turns [`Grants`] into one [`Policy`], and starts a [`keeper`] that has the
//! kernel enforce it. A worker's runtime checks the same policy, so that it can explain a refusal.

pub mod advice;
mod confined;
mod environment;
mod gap;
mod gitconfig;
mod grants;
mod host_pattern;
pub mod keeper;
mod os;
mod placeholders;
pub mod plan;
mod policy;
mod protected;
mod sandbox;
mod surroundings;
mod system;

pub use self::confined::Confined;
pub use self::environment::{PROXIES, is_harmless, verdict as variable_verdict};
pub use self::gap::Gap;
pub use self::grants::{Grants, Permission};
pub use self::host_pattern::HostPattern;
pub use self::os::landlock_abi;
pub use self::policy::{Access, Policy, Verdict};
pub use self::sandbox::{ProcessSpec, Sandbox};
pub use self::surroundings::node_modules_above;
pub use self::system::is_for_programs_only;
