//! What plugins may do: grants, limits and trust, and the rules that they become.
//! `docs/security.md` has the threat model.

pub mod advice;
mod environment;
mod gitconfig;
mod grants;
mod host;
pub mod kernel;
mod ledger;
mod limits;
mod owner;
mod placeholders;
mod policy;
mod sandbox;
mod servers;
mod system;
mod tools;
pub mod trust;

pub use self::environment::{PROXIES, is_harmless, verdict as variable_verdict};
pub use self::grants::{Grants, Permission};
pub use self::host::Host;
pub use self::ledger::{Entry, Ledger};
pub use self::limits::{Guard, Limits, Seconds};
pub use self::owner::Owner;
pub use self::policy::{Access, Policy, Verdict};
pub use self::sandbox::{Enclosure, Sandbox};
pub use self::servers::{Needs, ServerGrant};
pub use self::tools::{ToolPolicies, ToolPolicy};
