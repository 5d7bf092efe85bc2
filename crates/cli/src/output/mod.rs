//! Formats what commands have to say, and writes it to the standard streams.

pub mod absence;
pub mod audit;
pub mod format;
pub mod junit;
mod question;
pub mod remote;
pub mod report;
pub mod stderr;
pub mod terminal;
pub mod tips;
