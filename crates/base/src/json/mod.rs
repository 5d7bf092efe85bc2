//! Reads and edits JSON as people save it: with a byte order mark, comments or trailing commas.

mod edit;
mod outline;
mod read;

pub use self::edit::{has_comments, rewrite};
pub use self::outline::Outline;
pub use self::read::{offset_of, parse, parse_file, read_file};
