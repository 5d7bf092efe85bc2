//! What `runtime-js/host` can ask of Rust; `native.d.ts` there is the other side.
//!
//! The build script includes this file to put the ops in the snapshot. So it names nothing else
//! in the crate, and the work is done behind traits.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::{Future, poll_fn};
use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

use deno_core::error::JsError;
use deno_core::futures::stream::{LocalBoxStream, StreamExt};
use deno_core::url::Url;
use deno_core::{CancelFuture, CancelHandle, OpState, Resource, ResourceId, op2, serde_json, v8};
use deno_error::JsErrorBox;
use serde::{Deserialize, Serialize};

/// Where an import leads.
#[derive(Serialize)]
pub struct Resolved {
    pub url: String,
    /// Built-in modules and `data:` URLs have no path.
    pub path: Option<String>,
    /// Whether Node would take the file for an ES module without reading it.
    pub esm: bool,
}

pub trait Modules {
    /// Gives `None` if there is no such module.
    fn resolve(&self, specifier: &str, referrer: &Path) -> Result<Option<Resolved>, JsErrorBox>;
    /// The file that `require` finds for a path, from a plugin's own code in the folder `from`.
    fn require_path(&self, specifier: &str, from: &Path) -> Option<PathBuf>;
    /// Gives the file as a `CompiledModule`, or `None` if it needs no compiling.
    fn compile<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        path: &Path,
    ) -> Result<Option<v8::Local<'s, v8::Value>>, JsErrorBox>;
    /// If this gives `None`, an exception is pending in the scope.
    fn compile_commonjs<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        url: &Url,
        text: v8::Local<'s, v8::String>,
    ) -> Option<v8::Local<'s, v8::Function>>;
    fn save_bytecode(&self, scope: &mut v8::PinScope, was_called: bool);
    fn is_lenient(&self, path: &Path) -> bool;
    fn real_path(&self, path: &Path) -> io::Result<PathBuf>;
    /// Reads a plugin without running it. `provided` lists the `@cline/*` exports that clinch
    /// implements.
    fn survey(&self, entry: &Path, provided: &[String]) -> serde_json::Value;
    /// Finds the place in the source that a stack trace points at.
    fn locate(&self, stack: &str) -> serde_json::Value;
    /// The files whose code was running when the error was made, innermost first.
    fn stack_files(&self, error: &JsError) -> Vec<PathBuf>;
    /// The last import that the native loader could not resolve, as a `Reason`, or else null.
    fn last_unresolved(&self) -> serde_json::Value;
}

/// The connection to the host. Only a worker's main thread has one.
pub trait Channel {
    fn receive(self: Rc<Self>) -> Pin<Box<dyn Future<Output = Result<String, JsErrorBox>>>>;
    /// Whether more has arrived, so that `receive` would not wait for the host.
    fn has_message(&self) -> bool;
    /// Starts to gather what the host is to hear of a load.
    fn begin_footprint(&self);
    fn end_footprint(&self) -> serde_json::Value;
    fn send(&self, message: &str) -> Result<(), JsErrorBox>;
}

/// A call of a built-in tool. `shell`, `env` and `timeout_ms` are for `run_commands`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub name: String,
    pub input: serde_json::Value,
    pub cwd: PathBuf,
    pub shell: Option<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub timeout_ms: Option<u64>,
}

/// A stream of any number of `{update}` and then one `{result}`. Dropping it cancels the call.
type ToolProgress = LocalBoxStream<'static, Result<serde_json::Value, JsErrorBox>>;

/// The built-in tools, for the agents that a plugin starts.
pub trait Tools {
    fn definition(&self, name: &str) -> serde_json::Value;
    /// Checks an input, and gives it in the form of the tool's schema.
    fn check(&self, name: &str, input: serde_json::Value) -> Result<serde_json::Value, JsErrorBox>;
    fn run(&self, call: ToolCall) -> ToolProgress;
}

/// What JavaScript may ask of the permission checker, or tell it.
pub trait Permissions {
    /// Unlike an attempt to read, this warns nobody.
    fn may_read(&self, path: &Path) -> bool;
    /// Records that a program is about to be run.
    fn note_spawn(&self, program: &str, stack: &str);
    /// Counts the refusals so far, repeated ones too.
    fn refusal_count(&self) -> u32;
    /// Lists the paths and hosts that have been refused since the count was `count`.
    fn refused_since(&self, count: u32) -> Vec<String>;
}

/// A stretch of a script, in UTF-16 units, and how often V8 has run it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CountedRange {
    pub start_offset: usize,
    pub end_offset: usize,
    pub count: u64,
}

/// Only a worker's main thread has this.
pub trait Coverage {
    /// Gives a `FileCoverage` for each source of the script at `path`.
    fn cover(&self, path: &Path, ranges: Vec<CountedRange>) -> serde_json::Value;
}

struct RunningTool {
    progress: RefCell<Option<ToolProgress>>,
    closed: Rc<CancelHandle>,
}

impl Resource for RunningTool {
    /// Kills a command at once, since an exiting process polls nothing again.
    fn close(self: Rc<Self>) {
        self.progress.take();
        self.closed.cancel();
    }
}

/// The value of `process.execPath`.
pub struct ExecPath(pub String);

/// The `Reason` of the last error that nothing caught, or null if it has none.
pub struct UncaughtReason(pub serde_json::Value);

deno_core::extension!(
    clinch,
    ops = [
        op_clinch_begin_footprint,
        op_clinch_compile,
        op_clinch_compile_commonjs,
        op_clinch_cover,
        op_clinch_end_footprint,
        op_clinch_is_lenient,
        op_clinch_last_unresolved,
        op_clinch_locate,
        op_clinch_may_read,
        op_clinch_note_spawn,
        op_clinch_note_uncaught,
        op_clinch_receive,
        op_clinch_has_message,
        op_clinch_require_path,
        op_clinch_refusal_count,
        op_clinch_refused_since,
        op_clinch_resolve,
        op_clinch_save_bytecode,
        op_clinch_send,
        op_clinch_stack_files,
        op_clinch_survey,
        op_clinch_tool_check,
        op_clinch_tool_definition,
        op_clinch_tool_next,
        op_clinch_tool_start,
    ],
    middleware = |op| match op.name {
        "op_exec_path" => op.with_implementation_from(&op_clinch_exec_path()),
        "op_require_real_path" => op.with_implementation_from(&op_clinch_real_path()),
        _ => op,
    },
);

fn modules(state: &OpState) -> Rc<dyn Modules> {
    state.borrow::<Rc<dyn Modules>>().clone()
}

fn tools(state: &OpState) -> Rc<dyn Tools> {
    state.borrow::<Rc<dyn Tools>>().clone()
}

fn permissions(state: &OpState) -> &'static dyn Permissions {
    *state.borrow()
}

fn channel(state: &OpState) -> Result<Rc<dyn Channel>, JsErrorBox> {
    let channel = state.try_borrow::<Rc<dyn Channel>>().cloned();
    channel.ok_or_else(|| JsErrorBox::generic("this thread has no host"))
}

#[op2]
#[serde]
fn op_clinch_resolve(
    state: &mut OpState,
    #[string] specifier: &str,
    #[string] referrer: &str,
) -> Result<Option<Resolved>, JsErrorBox> {
    modules(state).resolve(specifier, Path::new(referrer))
}

#[op2]
#[string]
fn op_clinch_require_path(
    state: &mut OpState,
    #[string] specifier: &str,
    #[string] from: &str,
) -> Option<String> {
    let file = modules(state).require_path(specifier, Path::new(from))?;
    Some(file.to_string_lossy().into_owned())
}

// It is re-entrant because it runs a script, and V8 may call back for a stack trace.
#[op2(reentrant)]
fn op_clinch_compile<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: Rc<RefCell<OpState>>,
    #[string] path: &str,
) -> Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let modules = modules(&state.borrow());
    let compiled = modules.compile(scope, Path::new(path))?;
    Ok(compiled.unwrap_or_else(|| v8::null(scope).into()))
}

/// Returns the function, or else the syntax error.
#[op2(reentrant)]
fn op_clinch_compile_commonjs<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: Rc<RefCell<OpState>>,
    text: v8::Local<'s, v8::String>,
    #[string] url: &str,
) -> Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let (modules, url) = (
        modules(&state.borrow()),
        Url::parse(url).map_err(JsErrorBox::from_err)?,
    );
    v8::tc_scope!(let scope, scope);
    let function = modules.compile_commonjs(scope, &url, text).map(Into::into);
    function
        .or_else(|| scope.exception())
        .ok_or_else(|| JsErrorBox::generic(format!("cannot compile {url}")))
}

#[op2(nofast)]
fn op_clinch_save_bytecode(
    scope: &mut v8::PinScope,
    state: Rc<RefCell<OpState>>,
    was_called: bool,
) {
    modules(&state.borrow()).save_bytecode(scope, was_called);
}

#[op2(fast)]
fn op_clinch_is_lenient(state: &mut OpState, #[string] path: &str) -> bool {
    modules(state).is_lenient(Path::new(path))
}

#[op2]
#[serde]
fn op_clinch_locate(state: &mut OpState, #[string] stack: &str) -> serde_json::Value {
    modules(state).locate(stack)
}

// It is re-entrant because reading the error may run a plugin's getters.
#[op2(reentrant)]
#[serde]
fn op_clinch_stack_files<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: Rc<RefCell<OpState>>,
    error: v8::Local<'s, v8::Value>,
) -> Vec<PathBuf> {
    let error = JsError::from_v8_exception(scope, error);
    modules(&state.borrow()).stack_files(&error)
}

#[op2]
#[serde]
fn op_clinch_last_unresolved(state: &mut OpState) -> serde_json::Value {
    modules(state).last_unresolved()
}

#[op2(fast)]
fn op_clinch_note_uncaught(state: &mut OpState, #[string] reason: &str) {
    state.put(UncaughtReason(
        serde_json::from_str(reason).unwrap_or_default(),
    ));
}

#[op2]
#[serde]
fn op_clinch_survey(
    state: &mut OpState,
    #[string] entry: &str,
    #[serde] provided: Vec<String>,
) -> serde_json::Value {
    modules(state).survey(Path::new(entry), &provided)
}

#[op2]
#[serde]
fn op_clinch_cover(
    state: &mut OpState,
    #[string] path: &str,
    #[serde] ranges: Vec<CountedRange>,
) -> Option<serde_json::Value> {
    let coverage = state.try_borrow::<&'static dyn Coverage>()?;
    Some(coverage.cover(Path::new(path), ranges))
}

#[op2(fast)]
fn op_clinch_note_spawn(state: &mut OpState, #[string] program: &str, #[string] stack: &str) {
    permissions(state).note_spawn(program, stack);
}

#[op2(fast)]
fn op_clinch_refusal_count(state: &mut OpState) -> u32 {
    permissions(state).refusal_count()
}

#[op2]
#[serde]
fn op_clinch_refused_since(state: &mut OpState, count: u32) -> Vec<String> {
    permissions(state).refused_since(count)
}

#[op2]
#[string]
async fn op_clinch_receive(state: Rc<RefCell<OpState>>) -> Result<String, JsErrorBox> {
    let channel = channel(&state.borrow())?;
    channel.receive().await
}

#[op2(fast)]
fn op_clinch_has_message(state: &mut OpState) -> bool {
    channel(state).is_ok_and(|it| it.has_message())
}

#[op2(fast)]
fn op_clinch_begin_footprint(state: &mut OpState) -> Result<(), JsErrorBox> {
    channel(state).map(|it| it.begin_footprint())
}

#[op2]
#[serde]
fn op_clinch_end_footprint(state: &mut OpState) -> Result<serde_json::Value, JsErrorBox> {
    Ok(channel(state)?.end_footprint())
}

#[op2(fast)]
fn op_clinch_send(state: &mut OpState, #[string] message: &str) -> Result<(), JsErrorBox> {
    channel(state)?.send(message)
}

#[op2(fast)]
fn op_clinch_may_read(state: &mut OpState, #[string] path: &str) -> bool {
    permissions(state).may_read(Path::new(path))
}

#[op2]
#[serde]
fn op_clinch_tool_definition(state: &mut OpState, #[string] name: &str) -> serde_json::Value {
    tools(state).definition(name)
}

/// The input is passed as JSON text, so that no getter of a plugin's runs inside an op.
#[op2]
#[serde]
fn op_clinch_tool_check(
    state: &mut OpState,
    #[string] name: &str,
    #[string] input: &str,
) -> Result<serde_json::Value, JsErrorBox> {
    let input = serde_json::from_str(input).map_err(JsErrorBox::from_err)?;
    tools(state).check(name, input)
}

#[op2(fast)]
#[smi]
fn op_clinch_tool_start(
    state: &mut OpState,
    #[string] call: &str,
) -> Result<ResourceId, JsErrorBox> {
    let call = serde_json::from_str(call).map_err(JsErrorBox::from_err)?;
    let running = RunningTool {
        progress: RefCell::new(Some(tools(state).run(call))),
        closed: CancelHandle::new_rc(),
    };
    Ok(state.resource_table.add(running))
}

/// Gives null once the resource is closed.
#[op2]
#[serde]
async fn op_clinch_tool_next(
    state: Rc<RefCell<OpState>>,
    #[smi] id: ResourceId,
) -> Result<serde_json::Value, JsErrorBox> {
    let Ok(running) = state.borrow().resource_table.get::<RunningTool>(id) else {
        return Ok(serde_json::Value::Null);
    };
    let next = poll_fn(|context| match running.progress.borrow_mut().as_mut() {
        Some(progress) => progress.poll_next_unpin(context),
        None => Poll::Ready(None),
    });
    let next = next.or_cancel(running.closed.clone()).await;
    next.ok().flatten().unwrap_or(Ok(serde_json::Value::Null))
}

#[op2]
#[string]
fn op_clinch_exec_path(state: &mut OpState) -> String {
    state.borrow::<ExecPath>().0.clone()
}

#[op2]
#[string]
fn op_clinch_real_path(state: &mut OpState, #[string] path: &str) -> Result<String, io::Error> {
    Ok(modules(state)
        .real_path(Path::new(path))?
        .to_string_lossy()
        .into_owned())
}
