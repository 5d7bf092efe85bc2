//! clinch as `node`: what runs when a plugin forks, or spawns `process.execPath`.

#![expect(
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "a program of its own"
)]

mod args;

use std::error::Error;
use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, io, path};

use clinch_base::resolve::Resolver;
use deno_core::{PollEventLoopOptions, v8};
use deno_runtime::BootstrapOptions;
use deno_runtime::deno_node::NODE_VERSION;
use deno_runtime::deno_node::ops::ipc::ChildIpcSerialization;
use deno_runtime::tokio_util::create_and_run_current_thread;
use deno_runtime::worker::MainWorker;
use rustix::io::{FdFlags, fcntl_setfd};
use serde_json::json;
use url::Url;

use self::args::{Action, Invocation};
use super::cache::Cache;
use super::corrections::address_space;
use super::runtime::Runtime;
use super::snapshot::Snapshot;
use super::sources::Sources;
use super::{compile, sources};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Node's status for a bad command line.
const USAGE: u8 = 9;

pub fn main(argv0: &Path, args: impl Iterator<Item = OsString>) -> ExitCode {
    let invocation = match args::parse(args.map(|arg| arg.to_string_lossy().into_owned())) {
        Ok(invocation) => invocation,
        Err(message) => {
            eprintln!("node: {message}");
            return ExitCode::from(USAGE);
        }
    };
    let bootstrap = BootstrapOptions {
        args: invocation.args.clone(),
        node_ipc_init: ipc_channel(),
        node_cluster_unique_id: take_variable("NODE_UNIQUE_ID"),
        node_cluster_sched_policy: env::var("NODE_CLUSTER_SCHED_POLICY").ok(),
        ..Default::default()
    };
    let exec_path = exec_path(argv0);
    create_and_run_current_thread(async move {
        let status = run(invocation, exec_path, bootstrap)
            .await
            .unwrap_or_else(|error| {
                eprintln!("{error}");
                1
            });
        deno_runtime::exit(status)
    })
}

async fn run(
    invocation: Invocation,
    exec_path: PathBuf,
    bootstrap: BootstrapOptions,
) -> Result<i32> {
    // There is no cache, since nothing ties this process to one version of one plugin.
    let sources = Sources::new(None, Cache::default());
    let unnamed = sources::url(&path::absolute("[eval]")?)?;
    let find = |script: &str| -> Result<Url> {
        let url = sources::url(&path::absolute(script)?)?;
        let found = Resolver::new(&sources.packages).resolve(url.as_str(), &unnamed);
        Ok(found.map_err(|_| format!("Error: Cannot find module '{script}'"))?)
    };
    let (main, code) = match &invocation.action {
        Action::Version => {
            println!("v{NODE_VERSION}");
            return Ok(0);
        }
        Action::Check(script) => {
            let url = find(script)?;
            compile::strip_types(&url, &sources::read(&sources::path(&url)?)?)?;
            return Ok(0);
        }
        Action::Script(script) => (find(script)?, None),
        Action::Eval(code) => (unnamed, Some(code.clone())),
        Action::Stdin => (unnamed, Some(io::read_to_string(io::stdin())?)),
    };

    address_space::prepare()?;
    if invocation.exposes_gc {
        v8::V8::set_flags_from_string("--expose-gc");
    }
    let is_forked = bootstrap.node_ipc_init.is_some();
    let mut worker = Runtime::new(Snapshot::WithNode, sources, exec_path, None)
        .main_thread(&main, Some(bootstrap));
    call(
        &mut worker,
        "prepareNode",
        json!([invocation, code.is_some()]),
    )
    .await?;
    if is_forked {
        // A script may send a message and exit. It is written at once only if tokio has polled the
        // channel before, which any sleep makes it do.
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    match code {
        None => worker.execute_main_module(&main).await?,
        Some(code) if invocation.module || !compile::parse(&main, &code)?.compute_is_script() => {
            let id = worker
                .js_runtime
                .load_main_es_module_from_code(&main, code)
                .await?;
            worker.evaluate_module(id).await?;
        }
        Some(code) => {
            call(
                &mut worker,
                "evalScript",
                json!([code, main.as_str(), invocation.print]),
            )
            .await?
        }
    }
    loop {
        worker.run_event_loop(false).await?;
        if !worker.dispatch_process_beforeexit_event()? {
            break;
        }
    }
    worker.dispatch_process_exit_event()?;
    Ok(worker.exit_code())
}

/// Calls a function in `runtime-js/host/node-command.ts`, and waits for it.
async fn call(worker: &mut MainWorker, function: &str, args: serde_json::Value) -> Result<()> {
    let script = format!("Deno[Deno.internal].clinch.{function}(...{args})");
    let value = worker.execute_script("clinch:node", script.into())?;
    let settled = Box::pin(worker.js_runtime.resolve(value));
    let options = PollEventLoopOptions::default();
    worker
        .js_runtime
        .with_event_loop_promise(settled, options)
        .await?;
    Ok(())
}

/// Finds the link through which this process was started, which `current_exe` would resolve.
fn exec_path(argv0: &Path) -> PathBuf {
    let binary = env::current_exe().and_then(|path| path.canonicalize()).ok();
    let search_path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&search_path).map(|folder| folder.join(argv0));
    let mut candidates = path::absolute(argv0).into_iter().chain(on_path);
    let link = candidates.find(|path| path.canonicalize().ok() == binary);
    link.unwrap_or_else(|| argv0.to_owned())
}

/// The descriptor over which `fork` passes messages.
fn ipc_channel() -> Option<(i64, ChildIpcSerialization)> {
    let descriptor: u16 = take_variable("NODE_CHANNEL_FD")?.parse().ok()?;
    // The parent waits for the channel to close, which a grandchild must not delay.
    // SAFETY: the parent opened it for this process, and nothing has run that could close it.
    let channel = unsafe { BorrowedFd::borrow_raw(descriptor.into()) };
    let _ = fcntl_setfd(channel, FdFlags::CLOEXEC);
    let mode = take_variable("NODE_CHANNEL_SERIALIZATION_MODE");
    let mode = mode.and_then(|mode| mode.parse().ok());
    Some((
        descriptor.into(),
        mode.unwrap_or(ChildIpcSerialization::Json),
    ))
}

/// Reads a variable that is meant for this process, and not for its children.
fn take_variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    // SAFETY: `main` calls this before the process has a second thread.
    unsafe { env::remove_var(name) };
    Some(value)
}
