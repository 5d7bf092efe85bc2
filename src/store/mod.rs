//! What lies on disk: Cline's folders and settings, the plugins in them, and clinch's own state.

pub mod cache;
pub mod checked_file;
pub mod digest;
pub mod dirs;
pub mod discovery;
pub mod imports;
pub mod inventory;
pub mod package;
pub mod record;
pub mod settings;
pub mod skills;
pub mod state;
pub mod transaction;
pub mod watch;
