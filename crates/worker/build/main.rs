//! Builds V8's startup snapshots: Deno's runtime, with `runtime-js` evaluated on top of it.

#![expect(clippy::print_stdout, reason = "Cargo reads it")]

#[path = "../src/corrections/ops.rs"]
mod correcting_ops;
mod lazy_sources;
#[expect(dead_code, reason = "only the binary implements its traits")]
#[path = "../src/ops.rs"]
mod ops;
#[path = "../src/corrections/patches.rs"]
mod patches;
#[path = "../src/corrections/ports.rs"]
mod ports;
mod preloaded;
mod runtime_js;
mod snapshot;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use deno_core::ExtensionFileSource;

use self::snapshot::Snapshot;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (lean, with_node) = (build(Vec::new())?, build(preloaded::modules().into())?);
    fs::write(out.join("lean.bin"), &lean.blob)?;
    fs::write(out.join("with-node.bin"), &with_node.blob)?;
    lazy_sources::write(&lean, &out)
}

fn build(more: Vec<ExtensionFileSource>) -> Result<Snapshot> {
    let mut extension = ops::clinch::init();
    extension.esm_files = runtime_js::modules(more)?.into();
    extension.esm_entry_point = Some(runtime_js::ENTRY_POINT);
    snapshot::create(vec![correcting_ops::clinch_corrections::init(), extension])
}
