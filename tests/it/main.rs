//! The integration tests, in one binary because each binary links V8.

mod cache;
mod cli;
mod confinement;
mod contract;
mod differential;
mod discovery;
mod faults;
mod hooks;
mod input;
mod install;
mod loading;
mod modules;
mod node;
mod support;
mod terminal;
