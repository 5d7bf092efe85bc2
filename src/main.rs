//! The `clinch` binary is three programs, chosen by the name that it is started under, so that no
//! flag of ours can collide with one of Node's.

use std::path::PathBuf;
use std::process::ExitCode;

use clinch_sandbox::keeper;
use clinch_sandbox::plan::WORKER_NAME;

// Deno and libgit2 bundle different versions of the llhttp parser under the same symbols, and Deno's
// bindings need its own. Naming Deno's library here links all of it ahead of every crate. libgit2
// never calls the parser, since the installer carries its HTTP for it. A build script cannot do
// this, because Cargo gives its libraries to the package's library and not to the binary.
#[link(name = "llhttp", kind = "static", modifiers = "+whole-archive")]
unsafe extern "C" {}

fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let argv0 = PathBuf::from(args.next().unwrap_or_default());
    match argv0.file_name().and_then(|name| name.to_str()) {
        Some(WORKER_NAME) => keeper::main(&clinch_worker::V8),
        Some("node") => clinch_worker::node::main(&argv0, args),
        _ => clinch_cli::main(),
    }
}
