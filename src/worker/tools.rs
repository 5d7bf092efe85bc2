//! The built-in tools, for the agents that a plugin starts. They run in the plugin's own process,
//! and the guard judges each step, since none of them goes through Deno's checks.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use deno_error::JsErrorBox;
use futures::channel::mpsc;
use futures::stream::{self, LocalBoxStream, StreamExt};
use serde_json::{Value, json};

use super::guard::{self, Use};
use super::ops::{ToolCall, Tools};
use super::permissions;
use crate::files::real_path;
use crate::permissions::{Access, Permission, Verdict};
use crate::tools::gate::{self, Step};
use crate::tools::{BuiltIn, Context, Shell, submit_and_exit_definition};

/// The policy opens parts of these for child programs, which the kernel confines.
const CLOSED: [&str; 3] = ["/proc", "/sys", "/dev"];

pub struct GuardedTools(());

impl GuardedTools {
    pub fn new() -> Self {
        gate::install(judge);
        Self(())
    }
}

impl Tools for GuardedTools {
    fn definition(&self, name: &str) -> Value {
        let definition = |tool: BuiltIn| tool.definition(&[]);
        let known = BuiltIn::named(name);
        Value::Object(known.map_or_else(submit_and_exit_definition, definition))
    }

    fn check(&self, name: &str, input: Value) -> Result<Value, JsErrorBox> {
        named(name)?.check(input).map_err(thrown)
    }

    fn run(&self, call: ToolCall) -> LocalBoxStream<'static, Result<Value, JsErrorBox>> {
        // The sender goes with the call, so the updates end just before the result.
        let (sender, receiver) = mpsc::unbounded();
        let updates = sender.clone();
        let context = Context {
            workspace: real_path(&call.cwd),
            skills: Vec::new(),
            on_update: Some(Arc::new(move |update| {
                let _ = updates.unbounded_send(Ok(json!({ "update": update })));
            })),
            ask: None,
        };
        let work = async move {
            let result = run(call, &context).await;
            let _ = sender.unbounded_send(result.map(|result| json!({ "result": result })));
        };
        let work = stream::once(work).filter_map(|()| async { None });
        stream::select(work, receiver).boxed_local()
    }

    fn may_read(&self, path: &Path) -> bool {
        guard::get().is_none_or(|guard| !guard.judge(path, Use::Read).verdict.is_refusal())
    }
}

async fn run(call: ToolCall, context: &Context) -> Result<Value, JsErrorBox> {
    let shell = Shell {
        program: call.shell,
        variables: call.env,
        limit: call.timeout_ms.map(Duration::from_millis),
    };
    let prepared = named(&call.name)?.prepare(call.input, context).await;
    let prepared = prepared.map_err(thrown)?.with_shell(shell);
    prepared.run(context).await.map_err(thrown)
}

fn named(name: &str) -> Result<BuiltIn, JsErrorBox> {
    BuiltIn::named(name).ok_or_else(|| JsErrorBox::generic(format!("no tool is named {name:?}")))
}

fn thrown(error: crate::Error) -> JsErrorBox {
    JsErrorBox::generic(error.to_string())
}

fn judge(step: Step) -> io::Result<()> {
    let Some(guard) = guard::get() else {
        return Ok(());
    };
    let is_closed = |path: &Path| CLOSED.iter().any(|root| path.starts_with(root));
    match step {
        Step::Read(path) if is_closed(path) && !guard.policy.grants.is_all() => {
            Err(io::ErrorKind::PermissionDenied.into())
        }
        Step::Read(path) => guard::file(path, Use::Read),
        Step::Replace(path) => guard::file(path, Use::Name),
        Step::MakeFolder(path) => guard::file(path, Use::MakeFolder),
        Step::Reach(url) if permissions::network(guard, url.as_str()) => Ok(()),
        Step::Reach(_) => Err(io::ErrorKind::PermissionDenied.into()),
        Step::Run(program) if guard.may_run() => {
            guard::note_program(program);
            Ok(())
        }
        Step::Run(_) => guard.settle(Access::new(Permission::Run, Verdict::Denied)),
    }
}
