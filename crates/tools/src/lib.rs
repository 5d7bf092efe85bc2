//! The tools that Cline itself has. A call is prepared, which changes nothing, and then run, so
//! that approval can come between the two and show what will happen.

mod batch;
mod built_in;
mod call;
mod changes;
mod command;
pub mod confinement;
mod context;
mod definitions;
mod document;
mod editor;
mod fetch;
mod folder_lock;
mod input;
mod merge;
mod normalize;
mod patch;
mod paths;
mod question;
mod read;
mod search;
mod skills;
mod text;
mod walk;

pub use self::built_in::BuiltIn;
pub use self::call::Prepared;
pub use self::command::Shell;
pub use self::context::{Ask, Context};
pub use self::definitions::submit_and_exit as submit_and_exit_definition;
