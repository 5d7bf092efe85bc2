//! Builds V8's startup snapshot: Deno's runtime, with `runtime-js` evaluated on top of it.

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
mod runtime_js;
mod snapshot;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut extension = ops::clinch::init();
    extension.esm_files = runtime_js::modules()?.into();
    extension.esm_entry_point = Some(runtime_js::ENTRY_POINT);

    let snapshot = snapshot::create(vec![correcting_ops::clinch_corrections::init(), extension])?;
    fs::write(out.join("snapshot.bin"), &snapshot.blob)?;
    lazy_sources::write(&snapshot, &out)
}
