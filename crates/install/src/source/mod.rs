//! Where a plugin or a dependency comes from.

mod location;
pub mod package_name;
pub mod parse;
pub mod provenance;
mod repository;
#[cfg(test)]
mod tests;
pub mod text;
mod types;

pub use self::parse::SourceKind;
pub use self::repository::Repository;
pub use self::types::Source;
