//! Runs a call that has been admitted, wherever its tool lives.

use std::mem::replace;
use std::sync::{Arc, OnceLock};

use clinch_base::blocking::blocking;
use clinch_base::files::real_path;
use clinch_base::json::Text;
use clinch_base::protocol::Request;
use clinch_base::{Error, ErrorKind, Event};
use clinch_host::{CallOptions, OnUpdate, Worker};
use clinch_tools::{Ask, BuiltIn, Context, Prepared};
use futures::{FutureExt, TryFutureExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tracing::Instrument;

use super::input;
use super::recording::server_log;
use super::tool::ToolSource;
use super::tool_call::{Outcome, Permit, ToolCall, Turn, now_ms};

/// How many updates may wait to be turned into events.
const UPDATE_BACKLOG: usize = 1024;
/// A larger input is checked on another thread.
const MAX_INLINE_CHECK_BYTES: usize = 4 << 10;

impl ToolCall<'_> {
    /// Runs the tool, and returns its output or why it was refused.
    pub async fn execute(&mut self) -> Outcome {
        let permit = self.start()?;
        let (backlog, mut updates) = mpsc::channel(UPDATE_BACKLOG);
        let is_observed = self.is_observed("tool-updated");
        let on_update = self.update_listener(is_observed.then(|| backlog.downgrade()));
        let running = async {
            let _open = backlog;
            // The rarer paths are boxed, here and in hooks, to keep the future of every call small.
            match self.tool.source() {
                ToolSource::Plugin(worker) => self.run_in_plugin(worker, on_update).await,
                ToolSource::BuiltIn(tool) => {
                    let work = self.run_built_in(*tool, permit, on_update);
                    Box::pin(self.recorded(work.map_ok(Text::from))).await
                }
                ToolSource::Server(remote) => {
                    let user = self.caller.user.clone();
                    let call = remote.call(self.input().to_value(), on_update, user);
                    Box::pin(self.recorded(self.within_limit(call))).await
                }
                ToolSource::StandIn => Ok(Text::of(&())),
            }
        };
        let raising = async {
            while let Some(update) = updates.recv().await {
                self.raise("tool-updated", || json!({ "update": update }).into());
            }
        };
        tokio::join!(running.instrument(self.span.clone()), raising).0
    }

    /// Records work that no plugin's worker does.
    async fn recorded(&self, work: impl Future<Output = Outcome>) -> Outcome {
        let (log, server) = (&self.session.host.log, server_log(&self.tool));
        let record = log.begin_call(server, self.tool.name(), self.input().as_str());
        let outcome = record.during(work).await;
        match &outcome {
            Ok(output) => record.succeed(output.as_str()),
            Err(error) => record.fail(error),
        }
        outcome
    }

    fn record_refusal(&self, error: &Error) {
        self.session.record_refusal(&self.tool, error);
    }

    /// Spends the permit, so that no call runs twice.
    fn start(&mut self) -> Result<Permit, Error> {
        self.started_at = now_ms();
        self.raise("tool-started", || json!({}).into());
        if let Some(refusal) = self.refusal() {
            return Err(refusal.clone());
        }
        // It may have been disabled while the call waited for hooks or for approval.
        if !matches!(self.tool.source(), ToolSource::StandIn) {
            (self.session.check_enabled(&self.tool)).inspect_err(|it| self.record_refusal(it))?;
        }
        let spent = Error::new(ErrorKind::Refused, "the call has run already");
        replace(&mut self.permit, Err(spent))
    }

    fn update_listener(&self, backlog: Option<mpsc::WeakSender<Value>>) -> OnUpdate {
        let (listener, own) = (
            self.session.host.config.listener.clone(),
            self.caller.on_update.clone(),
        );
        let tool = self.tool.clone();
        Arc::new(move |update: Value| {
            if let Some(backlog) = backlog.as_ref().and_then(mpsc::WeakSender::upgrade) {
                let _ = backlog.try_send(update.clone());
            }
            if let Some(own) = &own {
                own(update.clone());
            }
            listener(Event::tool_update(tool.name().to_owned(), update));
        })
    }

    async fn run_in_plugin(&self, worker: &Worker, on_update: OnUpdate) -> Outcome {
        let validate = self.session.config.validates_input && !self.caller.skips_input_check;
        let input = match validate {
            true => (self.checked_input().await).inspect_err(|it| self.record_refusal(it))?,
            false => self.input().clone(),
        };
        let context = self.plugin_context();
        let options = CallOptions {
            timeout: self.tool.timeout(),
            on_update: Some(on_update),
        };
        let request = Request::Tool {
            name: self.tool.name(),
            input: &input,
            context: &context,
            validate,
        };
        worker.call_with(self.phase(), request, options).await
    }

    /// Builds the context for a plugin's tool. Outside an agent's run, only the call's id is sent,
    /// and the worker builds the rest.
    fn plugin_context(&self) -> Value {
        let Some(Turn { snapshot, .. }) = &self.caller.turn else {
            return self.id.as_str().into();
        };
        let session = self.session;
        json!({
            "sessionId": session.id(),
            "agentId": snapshot["agentId"],
            "conversationId": snapshot["conversationId"],
            "runId": snapshot["runId"],
            "iteration": snapshot["iteration"],
            "toolCallId": self.id,
            "metadata": { "sessionId": session.id() },
            "cwd": session.host.context["cwd"],
            "snapshot": snapshot,
        })
    }

    async fn checked_input(&self) -> Outcome {
        let warn = |fault| {
            let cause = format!("its input is not checked, because its schema is invalid: {fault}");
            self.session
                .warn(self.error(ErrorKind::Configuration, cause));
        };
        let (tool, input) = (self.tool.clone(), self.input().clone());
        if tool.validator(warn).is_none() {
            return Ok(input);
        }
        let is_small = input.as_str().len() <= MAX_INLINE_CHECK_BYTES;
        let check = move || {
            let input = input::with_required_defaults(&input, tool.input_schema());
            tool.issues(&input).map_or(Ok(input), Err)
        };
        let outcome = if is_small {
            check()
        } else {
            blocking(check).await
        };
        outcome.map_err(|issues| {
            self.error(ErrorKind::InvalidInput, format!("invalid input: {issues}"))
        })
    }

    fn parsed_input(&self) -> Result<Value, Error> {
        let refuse = |cause| self.error(ErrorKind::InvalidInput, format!("invalid input: {cause}"));
        self.input().to_bounded_value().map_err(refuse)
    }

    /// What a built-in tool would do, for approval to go by.
    pub(super) async fn prepare(&self) -> Result<Option<Prepared>, Error> {
        let ToolSource::BuiltIn(tool) = self.tool.source() else {
            return Ok(None);
        };
        let context = self.tool_context(None);
        Box::pin(tool.prepare(self.parsed_input()?, &context))
            .await
            .map(Some)
    }

    async fn run_built_in(
        &self,
        tool: BuiltIn,
        permit: Permit,
        on_update: OnUpdate,
    ) -> Result<Value, Error> {
        let context = self.tool_context(Some(on_update));
        // In an agent's turn the work is prepared again, as earlier calls may have changed files.
        let work = match permit.prepared.filter(|_| self.caller.turn.is_none()) {
            Some(work) => work,
            None => tool.prepare(self.parsed_input()?, &context).await?,
        };
        if permit.is_for_harmless_work && !self.session.is_harmless(&self.tool, &work) {
            let cause =
                "what the call reads is now a secret, or outside the workspace; make it again";
            return Err(Error::new(ErrorKind::NeedsApproval, cause));
        }
        match tool {
            BuiltIn::AskQuestion => work.run(&context).await,
            _ => self.within_limit(work.run(&context)).await,
        }
    }

    fn tool_context(&self, on_update: Option<OnUpdate>) -> Context {
        let ask = self.caller.user.clone().map(|user| -> Ask {
            Arc::new(move |question, options| {
                let user = user.clone();
                async move { user.choose(&question, &options).await }.boxed()
            })
        });
        let (host, secrets) = (self.session.host.clone(), OnceLock::new());
        Context {
            workspace: real_path(self.session.workspace()).into(),
            skills: self.session.all_skills().to_vec(),
            on_update,
            ask,
            is_secret: Arc::new(move |path| {
                path.exists()
                    && secrets
                        .get_or_init(|| host.secret_files())
                        .is_exposed_by_reading(path)
            }),
        }
    }

    /// Built-in tools and servers keep their own time. The session's limit is on top of that.
    async fn within_limit<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let Some(limit) = self.session.host.limits().tool_timeout else {
            return work.await;
        };
        let outcome = tokio::time::timeout(limit.0, work).await;
        outcome.unwrap_or_else(|_| {
            let (phase, seconds) = (self.phase(), limit.0.as_secs_f64());
            let cause = format!("{phase}: timed out after {seconds} s");
            Err(Error::new(ErrorKind::TimedOut, cause))
        })
    }
}
