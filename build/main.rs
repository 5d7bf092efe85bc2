//! Builds V8's startup snapshot: Deno's runtime, with `runtime-js` evaluated on top of it.

mod lazy_sources;
#[expect(dead_code, reason = "only the binary implements its traits")]
#[path = "../src/worker/ops.rs"]
mod ops;
mod runtime_js;

use std::env;
use std::error::Error;
use std::path::PathBuf;

use deno_runtime::ops::bootstrap::SnapshotOptions;
use deno_runtime::snapshot::create_runtime_snapshot;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    // `.node` addons look up the napi_* symbols in the executable.
    deno_runtime::deno_napi::print_linker_flags("clinch");

    // Relocating a binary of this size is a fifth of a call, and 3 MiB of each process's memory.
    // Plugins are held by the kernel, which does not depend on where the code lies.
    if env::var("TARGET")?.ends_with("linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut extension = ops::clinch::init();
    extension.esm_files = runtime_js::modules()?.into();
    extension.esm_entry_point = Some(runtime_js::ENTRY_POINT);

    let options = SnapshotOptions {
        target: env::var("TARGET")?,
        ..Default::default()
    };
    let snapshot = create_runtime_snapshot(out.join("snapshot.bin"), options, vec![extension]);
    lazy_sources::write(&snapshot, &out)
}
