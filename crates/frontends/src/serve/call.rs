//! Runs a client's tool call, passing on its progress and its questions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use clinch_base::json::Text;
use clinch_base::{Error, ErrorKind};
use clinch_host::log::{Entry, on_behalf_of};
use clinch_mcp::client::{Abilities, Refusal};
use clinch_session::{Caller, Session, Tool, ToolCall};
use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, FusedFuture};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, InputRequest, InputRequiredResult,
    ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::arguments::Arguments;
use super::elicitation::{ANSWER_TIMEOUT, ClientUser, Question};
use super::service::Service;
use super::{catalogue, content};
use crate::hook::STOP_MARK;

type Context = RequestContext<RoleServer>;
type Answer = oneshot::Sender<Result<Value, Refusal>>;

/// How far a client may fall behind a tool's updates before it misses some.
const UPDATE_BACKLOG: usize = 256;
const MAX_PENDING: usize = 1024;
const CODEX_CLIENT: &str = "codex-mcp-client";
const QUESTION_KEY: &str = "question";

struct RunningCall {
    tool: Tool,
    /// With what the hooks have to tell the model.
    outcome: BoxFuture<'static, (Result<Text, Error>, Vec<String>)>,
    updates: mpsc::Receiver<Value>,
    questions: mpsc::Receiver<Question>,
    progress: f64,
}

/// The calls that are waiting for the user's answer. Since protocol revision 2026-07-28, a server
/// replies to a call with its question, and the client sends the call again. The first call waits
/// here meanwhile, so that no hook runs twice and what runs is what the user was shown.
#[derive(Default)]
pub struct PendingCalls(Mutex<HashMap<String, PendingCall>>);

struct PendingCall {
    call: RunningCall,
    answer: Answer,
    since: Instant,
}

/// Starts or resumes a call, and runs it until it ends or has a question for the client.
pub async fn run(
    service: &Service,
    request: CallToolRequestParams,
    client: Uuid,
    abilities: Abilities,
    context: &Context,
) -> Result<CallToolResponse, ErrorData> {
    let pending_calls = &service.pending_calls;
    let mut call = match &request.request_state {
        Some(handle) => pending_calls.resume(handle, &request)?,
        None => {
            let parsed = || Text::try_of(&request.arguments.unwrap_or_default());
            let arguments = (Arguments::find(&context.extensions).map_or_else(parsed, Ok))
                .map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
            let session = service.current_session().await;
            match session.find_tool(&request.name).await {
                Ok(tool) => {
                    let agent = agent_of(context);
                    RunningCall::new(session, tool, arguments, client, abilities, agent)
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Err(catalogue::protocol_error(&error));
                }
                Err(error) => return Ok(content::error(&error).into()),
            }
        }
    };
    let is_stateless = context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28);
    // The call goes on meanwhile, since an MCP server may end it without waiting for its answer.
    let mut asking = Box::pin(Fuse::terminated());
    let (outcome, notes) = loop {
        tokio::select! {
            outcome = &mut call.outcome => break outcome,
            Some(update) = call.updates.recv() => call.report(&update, context).await,
            () = &mut asking => {}
            Some(question) = call.questions.recv(), if asking.is_terminated() => {
                if !is_stateless {
                    asking.set(question.send_to(&context.peer).fuse());
                } else if let Some((request, answer)) = as_input_request(question) {
                    return pending_calls.park(call, request, answer);
                }
            }
        }
    };
    while let Ok(update) = call.updates.try_recv() {
        call.report(&update, context).await;
    }
    let is_stop = notes.last().is_some_and(|it| it == STOP_MARK);
    let mut result = content::result(
        outcome,
        &notes,
        &call.tool,
        &service.attachments,
        is_stateless,
    );
    // Codex runs no hook after an error, so the stop would never reach `clinch hook`.
    if is_stop
        && context
            .client_info()
            .is_some_and(|it| it.name == CODEX_CLIENT)
    {
        result.is_error = Some(false);
    }
    Ok(result.into())
}

/// The hooks' `appendContext`, and their `stop`. A result is the only way to the client's model.
fn notes(call: &ToolCall) -> Vec<String> {
    let context = call.context.iter().filter_map(Value::as_str);
    let context = context.filter(|text| !text.trim().is_empty());
    let stop = call.stops_run.then_some(STOP_MARK);
    context.chain(stop).map(str::to_owned).collect()
}

/// The client's name in the log. A client chooses its own, so it must not pass for another way in.
pub fn agent_of(context: &Context) -> Arc<str> {
    match context.client_info() {
        Some(client) => format!("serve:{}", Entry::short_name(&client.name)).into(),
        None => "serve".into(),
    }
}

/// A question that is malformed is refused.
fn as_input_request(question: Question) -> Option<(InputRequest, Answer)> {
    let request = json!({ "method": question.method, "params": question.params });
    match serde_json::from_value(request) {
        Ok(request) => Some((request, question.answer)),
        Err(_) => {
            let refusal = Refusal::invalid_params("the request is malformed", None);
            let _ = question.answer.send(Err(refusal));
            None
        }
    }
}

impl RunningCall {
    fn new(
        session: Arc<Session>,
        tool: Tool,
        arguments: Text,
        client: Uuid,
        abilities: Abilities,
        agent: Arc<str>,
    ) -> Self {
        let (backlog, updates) = mpsc::channel(UPDATE_BACKLOG);
        let (asker, questions) = mpsc::channel(1);
        let caller = Caller {
            on_update: Some(Arc::new(move |update| drop(backlog.try_send(update)))),
            user: Some(Arc::new(ClientUser {
                client,
                abilities,
                questions: asker,
            })),
            ..Caller::default()
        };
        let (input, called) = (catalogue::input(&tool, arguments), tool.clone());
        let outcome = async move {
            match session.begin_call(called, input, caller) {
                Ok(mut call) => (call.run().await, notes(&call)),
                Err(error) => (Err(error), Vec::new()),
            }
        };
        Self {
            tool,
            outcome: on_behalf_of(agent, outcome).boxed(),
            updates,
            questions,
            progress: -1.0,
        }
    }

    /// Sends an update as progress. An update may be any value, but progress must grow, so an
    /// update that has no `progress` beyond the last counts as one step.
    async fn report(&mut self, update: &Value, context: &Context) {
        let Some(token) = context.meta.get_progress_token() else {
            return;
        };
        let stated = update["progress"].as_f64();
        let own = stated.filter(|progress| *progress > self.progress);
        self.progress = own.unwrap_or(self.progress.max(0.0) + 1.0);
        let mut notification = ProgressNotificationParam::new(token, self.progress);
        notification.total = own.and(update["total"].as_f64());
        let text = update.as_str().or(update["message"].as_str());
        notification.message = text
            .map(str::to_owned)
            .or_else(|| stated.is_none().then(|| update.to_string()));
        let _ = context.peer.notify_progress(notification).await;
    }
}

impl PendingCalls {
    fn park(
        &self,
        call: RunningCall,
        request: InputRequest,
        answer: Answer,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut calls = self.0.lock().unwrap();
        if calls.len() >= MAX_PENDING {
            let cause =
                format!("{MAX_PENDING} calls are waiting for an answer, which is the limit");
            return Err(ErrorData::internal_error(cause, None));
        }
        let (handle, since) = (Uuid::new_v4().to_string(), Instant::now());
        calls.insert(
            handle.clone(),
            PendingCall {
                call,
                answer,
                since,
            },
        );
        let requests = [(QUESTION_KEY.to_owned(), request)].into();
        Ok(InputRequiredResult::new(Some(requests), Some(handle)).into())
    }

    fn resume(
        &self,
        handle: &str,
        request: &CallToolRequestParams,
    ) -> Result<RunningCall, ErrorData> {
        let waiting = self.0.lock().unwrap().remove(handle).ok_or_else(|| {
            let cause = "that call has been answered already, or has expired; make it again";
            ErrorData::invalid_params(cause, None)
        })?;
        let answer = request
            .input_responses
            .as_ref()
            .and_then(|all| all.get(QUESTION_KEY));
        if let Some(answer) = answer {
            let _ = waiting.answer.send(Ok(answer.clone()));
        }
        Ok(waiting.call)
    }

    pub fn expire(&self) {
        let mut calls = self.0.lock().unwrap();
        calls.retain(|_, waiting| waiting.since.elapsed() < ANSWER_TIMEOUT);
    }

    pub fn clear(&self) {
        self.0.lock().unwrap().clear();
    }
}
