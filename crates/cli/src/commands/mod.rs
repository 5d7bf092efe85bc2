//! One module for each command, named as it is typed.

pub mod cache;
pub mod call;
pub mod cline;
pub mod command;
pub mod config;
pub mod doctor;
pub mod generate;
pub mod jobs;
pub mod mcp;
pub mod plugin;
pub mod run;
pub mod secrets;
pub mod serve;
pub mod tool;
