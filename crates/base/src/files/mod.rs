//! Small file operations, whose errors name the file.

mod access;
mod at;
mod disk;
mod paths;
mod read;
mod replacement;

pub use self::at::At;
pub use self::disk::{
    children, create_private, metadata, new_folder_in, remove, temporary_folder, write_report,
};
pub use self::paths::{absolute, contained, expand_home, name_of, relative};
pub use self::read::{read_text, read_text_with_bom};
pub use self::replacement::{Replacement, Staging, WriteOptions, replace_private};
pub use crate::real_path::{RealPath, real_name, real_path};
