//! Tells the linker how to lay out the `clinch` binary.

use std::env;

fn main() -> Result<(), env::VarError> {
    println!("cargo::rerun-if-changed=build/main.rs");

    // `.node` addons look up the napi_* symbols in the executable.
    deno_runtime::deno_napi::print_linker_flags("clinch");

    // Relocating a binary of this size is a fifth of a call, and 3 MiB of each process's memory.
    // Plugins are held by the kernel, which does not depend on where the code lies.
    if env::var("TARGET")?.ends_with("linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }

    Ok(())
}
