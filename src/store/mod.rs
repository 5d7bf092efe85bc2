//! What lies on disk: Cline's folders and settings, the plugins in them, and clinch's own state.

mod content_hash;
pub mod dirs;
pub mod discovery;
mod package;
pub mod settings;
pub mod skills;
pub mod state;
