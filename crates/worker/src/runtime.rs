//! Boots Deno's runtime from the snapshot, on the main thread or for `worker_threads`.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use clinch_base::resolve::{InNpm, Npm};
use clinch_sandbox::plan::OUT_OF_MEMORY;
use deno_core::{CompiledWasmModuleStore, Extension, SharedArrayBufferStore, v8};
use deno_runtime::deno_fs::{FileSystemRc, RealFs};
use deno_runtime::deno_node::NodeExtInitServices;
use deno_runtime::deno_tls::rustls;
use deno_runtime::deno_web::{BlobStore, InMemoryBroadcastChannel};
use deno_runtime::ops::worker_host::{CreateWebWorkerArgs, CreateWebWorkerCb};
use deno_runtime::web_worker::{
    SendableWebWorkerHandle, WebWorker, WebWorkerOptions, WebWorkerServiceOptions,
};
use deno_runtime::worker::{MainWorker, WorkerOptions, WorkerServiceOptions};
use deno_runtime::{BootstrapOptions, WorkerExecutionMode};
use sys_traits::impls::RealSys;
use url::Url;

use super::checked_fs::CheckedFs;
use super::corrections::ops::clinch_corrections;
use super::corrections::{address_space, like_node, sqlite_math};
use super::loader::Loader;
use super::modules::LenientModules;
use super::ops::{ExecPath, Modules, Permissions, Tools};
use super::permissions::CheckedPermissions;
use super::snapshot::Snapshot;
use super::sources::Sources;
use super::tls::RootCertificates;
use super::tools::CheckedTools;
use super::{callers, checker, ops, permissions, tuning};

include!(concat!(env!("OUT_DIR"), "/lazy_sources.rs"));

/// What the threads of one process share.
#[derive(Clone)]
pub struct Runtime {
    snapshot: Snapshot,
    sources: Sources,
    exec_path: PathBuf,
    memory_mib: Option<u32>,
    blobs: Arc<BlobStore>,
    broadcast: InMemoryBroadcastChannel,
    roots: Arc<RootCertificates>,
    shared_buffers: SharedArrayBufferStore,
    wasm_modules: CompiledWasmModuleStore,
}

/// What each thread has for itself.
struct ThreadServices {
    loader: Rc<Loader>,
    node: NodeExtInitServices<InNpm, Npm, RealSys>,
    extensions: Vec<Extension>,
}

impl Runtime {
    pub fn new(
        snapshot: Snapshot,
        sources: Sources,
        exec_path: PathBuf,
        memory_mib: Option<u32>,
    ) -> Self {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        sqlite_math::install();
        tuning::apply();
        Self {
            snapshot,
            sources,
            exec_path,
            memory_mib,
            blobs: Default::default(),
            broadcast: Default::default(),
            roots: Default::default(),
            shared_buffers: Default::default(),
            wasm_modules: Default::default(),
        }
    }

    pub fn main_thread(&self, main: &Url, bootstrap: Option<BootstrapOptions>) -> MainWorker {
        let own = self.thread_services(main);

        let services = WorkerServiceOptions {
            blob_store: self.blobs.clone(),
            broadcast_channel: self.broadcast.clone(),
            bundle_provider: None,
            compiled_wasm_module_store: Some(self.wasm_modules.clone()),
            deno_rt_native_addon_loader: None,
            feature_checker: Default::default(),
            fetch_dns_resolver: Default::default(),
            fs: file_system(),
            module_loader: own.loader,
            node_services: Some(own.node),
            npm_process_state_provider: None,
            permissions: permissions::container(),
            root_cert_store_provider: Some(self.roots.clone()),
            shared_array_buffer_store: Some(self.shared_buffers.clone()),
            v8_code_cache: None,
        };
        // Each making of the defaults counts the cores, from three files.
        let defaults = WorkerOptions::default();
        let options = WorkerOptions {
            bootstrap: like_node(bootstrap.unwrap_or_else(|| defaults.bootstrap.clone())),
            create_params: Some(address_space::fit(tuning::heap(self.memory_mib))),
            create_web_worker_cb: self.thread_factory(),
            enable_stack_trace_arg_in_ops: callers::are_wanted(),
            extensions: own.extensions,
            startup_snapshot: Some(self.snapshot.blob()),
            residual_lazy_js_sources: LAZY_SCRIPTS,
            residual_lazy_esm_sources: LAZY_MODULES,
            // Skipping this is sound because every op is in the snapshot.
            skip_op_registration: true,
            ..defaults
        };
        let mut worker = MainWorker::bootstrap_from_options(main, services, options);
        address_space::explain_exhaustion(worker.js_runtime.v8_isolate());
        if self.memory_mib.is_some() {
            worker.js_runtime.add_near_heap_limit_callback(|limit, _| {
                if address_space::has_run_out() {
                    return limit;
                }
                // SAFETY: it ends the process. `exit` would run handlers during a collection.
                unsafe { libc::_exit(OUT_OF_MEMORY) }
            });
        }
        worker
    }

    fn thread_factory(&self) -> Arc<CreateWebWorkerCb> {
        let runtime = self.clone();
        Arc::new(move |args| runtime.thread(args))
    }

    fn thread(&self, args: CreateWebWorkerArgs) -> (WebWorker, SendableWebWorkerHandle) {
        let own = self.thread_services(&args.main_module);
        let services = WebWorkerServiceOptions {
            blob_store: self.blobs.clone(),
            broadcast_channel: self.broadcast.clone(),
            bundle_provider: None,
            compiled_wasm_module_store: Some(self.wasm_modules.clone()),
            deno_rt_native_addon_loader: None,
            feature_checker: Default::default(),
            fs: file_system(),
            main_inspector_session_tx: Default::default(),
            module_loader: own.loader,
            node_services: Some(own.node),
            npm_process_state_provider: None,
            permissions: args.permissions,
            root_cert_store_provider: Some(self.roots.clone()),
            shared_array_buffer_store: Some(self.shared_buffers.clone()),
        };
        let limits = args.resource_limits.unwrap_or_default();
        let limit = limits.max_old_generation_size_mb.filter(|mib| *mib > 0);
        let mut heap = v8::CreateParams::default();
        if let Some(mib) = limit {
            // With less, the thread would die before its runtime could report it.
            heap = heap.set_max_old_generation_size_in_bytes(mib.clamp(16, 1 << 20) << 20);
        }
        let options = WebWorkerOptions {
            bootstrap: like_node(BootstrapOptions {
                location: Some(args.main_module.clone()),
                mode: WorkerExecutionMode::Worker,
                close_on_idle: args.close_on_idle,
                ..Default::default()
            }),
            create_web_worker_cb: self.thread_factory(),
            extensions: own.extensions,
            startup_snapshot: Some(self.snapshot.blob()),
            residual_lazy_js_sources: LAZY_SCRIPTS,
            residual_lazy_esm_sources: LAZY_MODULES,
            name: args.name,
            main_module: args.main_module,
            worker_id: args.worker_id,
            worker_type: args.worker_type,
            close_on_idle: args.close_on_idle,
            maybe_worker_metadata: args.maybe_worker_metadata,
            maybe_main_module_blob: args.maybe_main_module_blob,
            cache_storage_dir: None,
            create_params: Some(address_space::fit(heap)),
            enable_raw_imports: false,
            enable_stack_trace_arg_in_ops: false,
            format_js_error_fn: None,
            maybe_coverage_dir: None,
            maybe_cpu_prof_config: None,
            seed: None,
            stdio: Default::default(),
            trace_ops: None,
            unsafely_ignore_certificate_errors: None,
            wait_for_debugger_on_start: false,
            wait_for_page_wait_for_debugger: false,
        };
        let (mut worker, handle) = WebWorker::bootstrap_from_options(services, options);
        address_space::explain_exhaustion(worker.js_runtime.v8_isolate());
        if limit.is_some() {
            end_at_heap_limit(&mut worker);
        }
        (worker, handle)
    }

    fn thread_services(&self, main: &Url) -> ThreadServices {
        let modules = Rc::new(LenientModules::new(self.sources.clone()));
        let node = NodeExtInitServices {
            node_require_loader: Rc::new(self.sources.clone()),
            node_resolver: modules.resolver.node.clone(),
            pkg_json_resolver: self.sources.packages.clone(),
            sys: RealSys,
        };
        let loader = Rc::new(Loader::new(main.clone(), modules.clone()));
        let exec_path = ExecPath(self.exec_path.to_string_lossy().into_owned());
        let mut extension = ops::clinch::init();
        extension.op_state_fn = Some(Box::new(move |state| {
            state.put::<Rc<dyn Modules>>(modules);
            state.put::<Rc<dyn Tools>>(Rc::new(CheckedTools::new()));
            state.put(exec_path);
            if let Some(permissions) = permissions::kernel_only() {
                state.put(permissions);
            }
            state.put::<&'static dyn Permissions>(&CheckedPermissions);
        }));
        ThreadServices {
            loader,
            node,
            extensions: vec![clinch_corrections::init(), extension],
        }
    }
}

/// Has a thread that outgrows its `resourceLimits` fail alone, where V8 would end the process.
fn end_at_heap_limit(worker: &mut WebWorker) {
    let is_exhausted = worker.oom_triggered.clone();
    let runtime = &mut worker.js_runtime;
    let isolate = runtime.v8_isolate().thread_safe_handle();
    runtime.add_near_heap_limit_callback(move |limit, _| {
        is_exhausted.store(true, Ordering::SeqCst);
        isolate.terminate_execution();
        // It needs room to unwind.
        limit * 2
    });
}

fn file_system() -> FileSystemRc {
    match checker::get() {
        Some(_) => Arc::new(CheckedFs),
        None => Arc::new(RealFs),
    }
}
