//! Small file operations, whose errors name the file.

mod access;
mod at;
mod disk;
#[cfg(target_os = "linux")]
mod file_system;
mod lock;
mod paths;
mod read;
mod replacement;
mod stamp;
mod sync;

pub use self::at::At;
pub use self::disk::{
    children, create_private, metadata, new_folder_in, remove, temporary_folder, write_report,
};
pub use self::lock::lock_by;
pub use self::paths::{absolute, contained, expand_home, name_of, relative};
pub use self::read::{read_text, read_text_with_bom};
pub use self::replacement::{Replacement, Staging, WriteOptions, replace_private};
pub use self::stamp::Stamp;
pub use self::sync::{sync_folder, sync_tree, sync_tree_ahead};
pub use crate::real_path::{RealPath, real_name, real_path};
