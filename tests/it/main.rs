//! The integration tests, in one binary because each binary links V8.

mod approval;
mod authoring;
mod cache;
mod cli;
mod confinement;
mod contract;
mod debugging;
mod differential;
mod discovery;
mod faults;
mod hooks;
mod input;
mod install;
mod loading;
mod mcp;
mod model;
mod modules;
mod node;
mod peer;
mod relay;
mod serve;
mod support;
mod terminal;
mod testing;
mod tools;
mod validate;
