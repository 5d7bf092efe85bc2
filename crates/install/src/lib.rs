//! Installs plugins into Cline's store, and manages them there.
//!
//! Start in `commands`, which has a file for each command. An install passes through the other
//! folders in this order:
//!
//! 1. `source` reads what the user typed.
//! 2. `fetch` gets the files from a URL, git, a registry or a folder.
//! 3. `stage` builds the install in a staging folder and checks it, with `npm` for its dependencies.
//! 4. `commit` swaps it into the store, along with its lock entry, grants and trust.
//! 5. `servers` writes its MCP servers to Cline's settings.

mod commands;
mod commit;
mod fetch;
mod installer;
mod npm;
mod request;
mod result;
mod servers;
mod source;
mod stage;

pub use self::commands::Uninstalled;
pub use self::commands::{
    Change, Dependencies, Outdated, Synced, TemporaryInstall, Update, UpdateOptions, label,
};
pub use self::commit::replace::{InstallReport, Replaced};
pub use self::fetch::marketplace::Marketplace;
pub use self::installer::{Installer, Progress};
pub use self::request::PermissionRequest;
pub use self::servers::{Server, ServerReport};
pub use self::source::provenance::{Provenance, provenance};
pub use self::source::{Source, SourceKind};
pub use self::stage::{SkippedScript, entries, implicit_dependencies};
