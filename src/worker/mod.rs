//! The processes that run JavaScript: a plugin's worker, and the stand-in for `node`.

mod bytecode;
mod cache;
mod channel;
mod commonjs;
mod compile;
mod host_modules;
mod lifeline;
mod loader;
mod modules;
pub mod node;
mod ops;
mod packages;
mod real_paths;
mod resolve;
mod runtime;
mod sources;
mod tls;
mod trace;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;

use deno_core::error::{CoreError, CoreErrorKind};
use deno_runtime::tokio_util::create_and_run_current_thread;

use self::cache::Cache;
use self::channel::Socket;
use self::runtime::Runtime;
use self::sources::Sources;
use crate::protocol::Failure;

/// Hosts one plugin until the supervisor ends the process. The arguments are the entry file, the
/// `node` link and, if there is one, the cache folder. Standard input is the control socket.
pub fn main(args: impl Iterator<Item = OsString>) -> ExitCode {
    let mut args = args.map(PathBuf::from);
    let (Some(entry), Some(node), cache) = (args.next(), args.next(), args.next()) else {
        return fail("a worker is started by clinch, not by hand");
    };
    create_and_run_current_thread(async move {
        match host(entry, node, cache).await {
            Ok(()) => ExitCode::FAILURE,
            Err(error) => fail(&error.to_string()),
        }
    })
}

/// Returns only when the plugin has left an error uncaught.
async fn host(entry: PathBuf, node: PathBuf, cache: Option<PathBuf>) -> io::Result<()> {
    let socket = Rc::new(Socket::new(lifeline::attach()?)?);
    let url = sources::url(&entry)?;
    let sources = Sources::new(Some(&entry), Cache::new(cache, url.clone()));
    let runtime = Runtime::new(sources.clone(), node);
    let mut worker = runtime.main_thread(&url, Default::default());
    let channel: Rc<dyn ops::Channel> = socket.clone();
    worker.js_runtime.op_state().borrow_mut().put(channel);

    let serve = "Deno[Deno.internal].clinch.serve()".to_owned();
    let outcome = match worker.execute_script("clinch:serve", serve.into()) {
        Ok(_) => worker.run_event_loop(false).await,
        Err(error) => Err(error.into()),
    };
    if let Err(error) = outcome {
        socket.report_crash(&uncaught(error, &sources));
    }
    // Dropping the runtime would wait for whatever the plugin still has running.
    deno_runtime::exit(1)
}

fn uncaught(error: CoreError, sources: &Sources) -> Failure {
    let (message, stack) = match error.into_kind() {
        CoreErrorKind::Js(error) => (error.exception_message, error.stack),
        other => (other.to_string(), None),
    };
    Failure {
        location: stack
            .as_ref()
            .and_then(|stack| trace::locate(stack, sources)),
        message,
        stack,
        ..Default::default()
    }
}

#[expect(clippy::print_stderr, reason = "the supervisor reports this output")]
fn fail(message: &str) -> ExitCode {
    eprintln!("clinch: {message}");
    ExitCode::FAILURE
}
