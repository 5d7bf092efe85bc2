//! Reads a plugin's source for `plugin validate`, before any of it runs.
//!
//! It is done in the worker because the source is a stranger's: confinement decides which of the
//! files that it names can be read and quoted, and a parser that it overwhelms costs one result.

mod api_calls;
mod declarations;
mod exits;
mod exports;
mod file;
mod handlers;
mod hook_bodies;
mod literals;
mod marks;
mod phantom_imports;
mod promises;
mod rules;
mod scope;
mod sites;
mod surveyor;
mod syntax;
mod uses;
mod vocabulary;

pub use self::surveyor::survey;
