//! The built-in tools, for the agents that a plugin starts. They run in the plugin's own process,
//! and the checker judges each step, since none of them goes through Deno's checks.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clinch_base::files::real_path;
use clinch_sandbox::{Access, Content, FileUse, Permission, Verdict, is_for_programs_only};
use clinch_tools::confinement::Operation;
use clinch_tools::{BuiltIn, Context, Shell, confinement, submit_and_exit_definition};
use deno_error::JsErrorBox;
use futures::channel::mpsc;
use futures::stream::{self, LocalBoxStream, StreamExt};
use serde_json::{Value, json};

use super::deno_check::Check;
use super::ops::{ToolCall, Tools};
use super::{checker, permissions};

pub struct CheckedTools(());

impl CheckedTools {
    pub fn new() -> Self {
        confinement::set_checker(judge);
        Self(())
    }
}

impl Tools for CheckedTools {
    fn definition(&self, name: &str) -> Value {
        let definition = |tool: BuiltIn| tool.definition(&[]);
        let known = BuiltIn::named(name);
        Value::Object(known.map_or_else(submit_and_exit_definition, definition))
    }

    fn check(&self, name: &str, input: Value) -> Result<Value, JsErrorBox> {
        named(name)?.check(input).map_err(thrown)
    }

    fn run(&self, call: ToolCall) -> LocalBoxStream<'static, Result<Value, JsErrorBox>> {
        // The senders are dropped with the call, so the stream ends right after the result.
        let (sender, receiver) = mpsc::unbounded();
        let updates = sender.clone();
        let context = Context {
            workspace: real_path(&call.cwd).into(),
            skills: Vec::new(),
            on_update: Some(Arc::new(move |update| {
                let _ = updates.unbounded_send(Ok(json!({ "update": update })));
            })),
            ask: None,
            is_secret: Arc::new(is_secret),
        };
        let work = async move {
            let result = run(call, &context).await;
            let _ = sender.unbounded_send(result.map(|result| json!({ "result": result })));
        };
        let work = stream::once(work).filter_map(|()| async { None });
        stream::select(work, receiver).boxed_local()
    }
}

async fn run(call: ToolCall, context: &Context) -> Result<Value, JsErrorBox> {
    let shell = Shell {
        program: call.shell,
        variables: call.env,
        limit: call.timeout_ms.map(Duration::from_millis),
        reports_exit_code: true,
    };
    let prepared = named(&call.name)?.prepare(call.input, context).await;
    let prepared = prepared.map_err(thrown)?.with_shell(shell);
    prepared.run(context).await.map_err(thrown)
}

fn named(name: &str) -> Result<BuiltIn, JsErrorBox> {
    BuiltIn::named(name).ok_or_else(|| JsErrorBox::generic(format!("no tool is named {name:?}")))
}

fn thrown(error: clinch_base::Error) -> JsErrorBox {
    JsErrorBox::generic(error.to_string())
}

/// Whether a search is to leave a file out. Opening it would be refused, and reported.
fn is_secret(path: &Path) -> bool {
    checker::get().is_some_and(|checker| {
        Content::of(path, |content| {
            checker.policy.judge(path, FileUse::Read, content).verdict
        }) == Verdict::Secret
    })
}

fn judge(step: Operation) -> io::Result<()> {
    let Some(checker) = checker::get() else {
        return Ok(());
    };

    match step {
        Operation::Read(path) if is_for_programs_only(path) && !checker.policy.grants.is_all() => {
            Err(io::ErrorKind::PermissionDenied.into())
        }
        Operation::Read(path) => checker::check_file(path, FileUse::Read),
        Operation::Replace(path) => checker::check_name(path, path),
        Operation::MakeFolder(path) => checker::check_file(path, FileUse::MakeFolder),
        Operation::Reach(url)
            if permissions::allows_connection(checker, Check::Net(url.as_str())) =>
        {
            Ok(())
        }
        Operation::Reach(_) => Err(io::ErrorKind::PermissionDenied.into()),
        Operation::Run(program) if checker.may_run() => {
            checker::note_program(program);
            Ok(())
        }
        Operation::Run(_) => checker.enforce(Access::new(Permission::Run, Verdict::Denied)),
    }
}
