//! Every place where clinch makes `deno_runtime` behave otherwise, nearly always as Node does. An
//! upgrade of Deno starts here: each correction says why it exists, and so when it can go.
//!
//! `patches.rs` changes Deno's JavaScript, and only the build script compiles it. A patch that needs
//! more than a line calls `runtime-js/host/corrections`.

pub mod address_space;
pub mod ops;
mod ports;
pub mod sqlite_math;

use deno_runtime::{BootstrapOptions, UNSTABLE_FEATURES};

pub fn like_node(options: BootstrapOptions) -> BootstrapOptions {
    // Deno disables `Object.prototype.__proto__`, which npm packages use.
    let unsafe_proto = UNSTABLE_FEATURES
        .iter()
        .filter(|feature| feature.name == "unsafe-proto");
    BootstrapOptions {
        argv0: Some("node".to_owned()),
        has_node_modules_dir: true,
        node_debug: std::env::var("NODE_DEBUG").ok(),
        unstable_features: unsafe_proto.map(|feature| feature.id).collect(),
        user_agent: concat!("clinch/", env!("CARGO_PKG_VERSION")).to_owned(),
        ..options
    }
}
