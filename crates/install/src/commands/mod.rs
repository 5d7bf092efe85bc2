//! The commands of the installer, each a method of `Installer` in a file of its own.

mod changes;
mod check;
mod dependencies;
mod enable;
mod install;
mod outdated;
mod rollback;
mod sources;
mod supply;
mod sync;
mod temporary;
mod uninstall;
mod update;
mod uses;

pub use self::changes::Change;
pub use self::dependencies::Dependencies;
pub use self::outdated::Outdated;
pub use self::sync::Synced;
pub use self::temporary::TemporaryInstall;
pub use self::uninstall::Uninstalled;
pub use self::update::{Update, UpdateOptions, label};
