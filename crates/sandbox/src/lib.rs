//! Confines a stranger's code. `docs/security.md` has the threat model.
//!
//! [`Sandbox::spawn`] turns [`Grants`] into one [`Policy`], and starts a [`keeper`]. The confined
//! process can open, change and connect to nothing by itself: the kernel hands each such call to
//! the keeper's broker, which judges it and carries it out. A worker's runtime checks the same
//! policy first, and is all that there is on a system without a broker.

mod access;
pub mod advice;
mod channel;
mod confined;
mod environment;
mod footing;
mod gap;
mod gateway;
mod gitconfig;
mod grants;
mod host_pattern;
pub mod jobs;
pub mod keeper;
pub mod log;
mod os;
mod peer;
mod permission;
pub mod plan;
mod policy;
mod protected;
mod resources;
mod sandbox;
mod scratch;
mod secret_files;
mod surroundings;
mod system;
mod usable_grants;
mod withdrawn;

pub use self::access::{Access, FileUse, Verdict};
pub use self::channel::{Ending, Outcome, Report};
pub use self::confined::{Confined, Orders};
pub use self::environment::{
    PROXIES, is_credential, is_harmless, proxies, verdict as variable_verdict,
};
pub use self::footing::Footing;
pub use self::gap::Gap;
pub use self::gitconfig::has_credentials as has_git_credentials;
pub use self::grants::Grants;
pub use self::host_pattern::{HostPattern, PRIVATE_RANGES};
pub use self::os::landlock_abi;
pub use self::peer::Peer;
pub use self::permission::{Permission, TiedSecret, WORKSPACE};
pub use self::policy::Policy;
pub use self::resources::{Resource, Resources};
pub use self::sandbox::{ProcessSpec, Sandbox};
pub use self::scratch::remove_scratch_of;
pub use self::secret_files::{Content, SecretFiles, SecretPattern, has_secret_name};
pub use self::surroundings::{main_work_tree, node_modules_above};
pub use self::system::is_for_programs_only;
pub use self::withdrawn::{Ability, Withdrawn};
