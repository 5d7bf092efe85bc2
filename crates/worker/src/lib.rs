//! The processes that run JavaScript: a plugin's worker, and the stand-in for `node`.

mod bytecode;
mod cache;
mod callers;
mod channel;
mod checked_fs;
mod checker;
mod commonjs;
mod compile;
mod corrections;
mod deno_check;
mod host_modules;
mod inspector;
mod loader;
mod modules;
pub mod node;
mod ops;
mod permissions;
mod runtime;
mod snapshot;
mod sources;
mod stack_trace;
mod survey;
mod tls;
mod tools;
mod tuning;

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;

use clinch_base::protocol::{Diagnosis, Failure, Reason};
use clinch_sandbox::keeper::{self, ConfinedWorker};
use clinch_sandbox::plan::{Inspector, PluginPaths};
use deno_core::error::{CoreError, CoreErrorKind};
use deno_runtime::tokio_util::create_and_run_current_thread;

use self::cache::Cache;
use self::channel::Socket;
use self::ops::UncaughtReason;
use self::runtime::Runtime;
use self::snapshot::Snapshot;
use self::sources::Sources;

/// The runtime that a keeper hands a plugin to.
pub struct V8;

impl keeper::Runtime for V8 {
    fn listen_for_debugger(&self, inspector: &Inspector, entry: &Path) -> io::Result<()> {
        inspector::listen(inspector, entry)
    }

    fn run(&self, worker: ConfinedWorker) -> io::Result<ExitCode> {
        channel::open(worker.socket.try_clone()?);
        if let Err(error) = corrections::address_space::prepare() {
            let failure = Failure {
                message: error.to_string(),
                ..Default::default()
            };
            channel::report("crash", 0, &failure);
            return Ok(ExitCode::FAILURE);
        }
        checker::install(worker.policy, worker.is_audited, worker.is_kernel_enforced);
        create_and_run_current_thread(serve_host(worker.paths, worker.socket, worker.memory_mib))
    }
}

/// Answers the host's calls. It ends only when the plugin has left an error uncaught.
async fn serve_host(
    PluginPaths {
        entry,
        node,
        cache,
        supplied,
    }: PluginPaths,
    socket: OwnedFd,
    memory_mib: Option<u32>,
) -> io::Result<ExitCode> {
    let socket = Rc::new(Socket::new(socket)?);
    let url = sources::url(&entry)?;
    let mut sources = Sources::new(Some(&entry), Cache::new(cache, url.clone()));
    sources.supplied = supplied.into();
    callers::watch(&sources);
    // The validator itself needs timers and `process`.
    let snapshot = match callers::are_wanted() {
        true => Snapshot::WithNode,
        false => Snapshot::for_entry(&entry),
    };
    let runtime = Runtime::new(snapshot, sources.clone(), node, memory_mib);
    let mut worker = runtime.main_thread(&url, None);
    let channel: Rc<dyn ops::Channel> = socket.clone();
    worker.js_runtime.op_state().borrow_mut().put(channel);

    inspector::offer(&worker);
    let serve = "Deno[Deno.internal].clinch.serve()".to_owned();
    let outcome = match worker.execute_script("clinch:serve", serve.into()) {
        Ok(_) => worker.run_event_loop(false).await,
        Err(error) => Err(error.into()),
    };
    if let Err(error) = outcome {
        let noted = worker.js_runtime.op_state().borrow_mut().try_take();
        let reason = noted.and_then(|UncaughtReason(json)| serde_json::from_value(json).ok());
        socket.report_crash(&uncaught(error, reason, &sources));
    }
    // Dropping the runtime would wait for whatever the plugin still has running.
    deno_runtime::exit(1)
}

fn uncaught(error: CoreError, reason: Option<Reason>, sources: &Sources) -> Failure {
    let error = match error.into_kind() {
        CoreErrorKind::Js(error) => error,
        other => {
            return Failure {
                message: other.to_string(),
                ..Default::default()
            };
        }
    };
    Failure {
        diagnosis: Diagnosis {
            reason,
            stack_files: stack_trace::stack_files(&error),
            ..Default::default()
        },
        location: error
            .stack
            .as_ref()
            .and_then(|stack| stack_trace::locate(stack, sources)),
        message: error.exception_message,
        stack: error.stack,
        ..Default::default()
    }
}
