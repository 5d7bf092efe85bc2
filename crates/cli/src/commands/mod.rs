//! One module for each command, named as it is typed.

pub mod cache;
pub mod call;
pub mod cline;
pub mod command;
pub mod config;
pub mod connect;
pub mod doctor;
pub mod generate;
pub mod hook;
pub mod jobs;
pub mod keep;
pub mod log;
pub mod mcp;
pub mod plugin;
pub mod resident;
pub mod run;
pub mod secrets;
pub mod serve;
pub mod tool;
