//! The two uses of V8's inspector: a debugger, which attaches over the Chrome DevTools protocol, and
//! coverage.

mod coverage;
mod probes;

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clinch_sandbox::plan::Inspector;
use deno_runtime::deno_inspector_server::{InspectorServerUrl, create_inspector_server};
use deno_runtime::worker::MainWorker;

use self::coverage::SourceCoverage;
use super::channel;
use super::ops::Coverage;

/// How many ports are tried, since each plugin's worker needs one.
const PORTS: usize = 100;

/// This is set while debugging, and holds the file to pause in if there is one.
static PAUSE: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Starts the server, on a thread of its own. The runtime registers itself there as it boots.
pub fn listen(inspector: &Inspector, entry: &Path) -> io::Result<()> {
    let _ = PAUSE.set(inspector.breaks.then(|| entry.to_owned()));
    let address = inspector.address;
    let mut addresses = (address.port()..=u16::MAX)
        .take(PORTS)
        .map(|port| SocketAddr::new(address.ip(), port));
    let is_bound = addresses
        .any(|address| create_inspector_server(address, "clinch", Default::default()).is_ok());
    let cause = || {
        format!(
            "a debugger cannot be served at {address}, nor on the next ports; choose another with --inspect=HOST:PORT"
        )
    };
    is_bound
        .then_some(())
        .ok_or_else(|| io::Error::other(cause()))
}

/// Makes both available. For a debugger it tells the host where to attach and, if the worker is to
/// pause, blocks until one is ready.
pub fn offer(worker: &MainWorker) {
    let coverage: &'static dyn Coverage = &SourceCoverage;
    worker.js_runtime.op_state().borrow_mut().put(coverage);
    let Some(pause) = PAUSE.get() else { return };
    if let Some(url) = worker
        .js_runtime
        .op_state()
        .borrow()
        .try_borrow::<InspectorServerUrl>()
    {
        channel::report("inspector", 0, &url.0);
    }
    if pause.is_some() {
        worker
            .js_runtime
            .inspector()
            .wait_for_runtime_run_if_waiting_for_debugger();
    }
}

pub fn is_on() -> bool {
    PAUSE.get().is_some()
}

pub fn pauses_in(file: &Path) -> bool {
    PAUSE
        .get()
        .is_some_and(|pause| pause.as_deref() == Some(file))
}
