//! Listing and calling tools.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::StatusCode;
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ListToolsRequest,
    PaginatedRequestParams, PingRequest,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use serde_json::{Map, Value};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::connection::Connection;
use super::fault::{Fault, Stage};
use super::handler::Handler;
use super::state::Waiter;
use super::tool::ToolList;
use super::{OnProgress, RemoteTool};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 10_000;
/// The wait before a call is continued, when the server has said only that it is not done.
const CONTINUATION_DELAY: Duration = Duration::from_millis(100);
/// A session this young is taken to be alive until its first call, so one-off calls need no ping.
const NEW_SESSION: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// A request that has been sent. Dropping it before the answer comes cancels the request.
struct Pending<'a> {
    connection: &'a Connection,
    id: String,
    handle: Option<RequestHandle<RoleClient>>,
}

impl Connection {
    pub async fn tools(&self) -> Result<Arc<[RemoteTool]>, Fault> {
        self.in_time(async {
            let mut listing = self.listing.lock().await;
            let changes = self.shared.list_changes();
            if let Some(listing) = listing.as_ref().filter(|kept| kept.changes == changes) {
                return Ok(listing.tools.clone());
            }
            let tools = self.usable(self.list().await?);
            Ok(listing.insert(ToolList { tools, changes }).tools.clone())
        })
        .await
    }

    async fn list(&self) -> Result<Vec<Value>, Fault> {
        // Some servers have tools without declaring it, so all are asked.
        let is_declared =
            (self.peer.peer_info()).is_some_and(|info| info.capabilities.tools.is_some());
        let (mut tools, mut cursor, mut seen) = (Vec::new(), None, HashSet::new());
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let request = ListToolsRequest::with_param(params).into();
            let mut page = match self.request(request, None).await {
                Err(Fault::Rpc(_)) if !is_declared => return Ok(tools),
                page => page?,
            };
            match page.get_mut("tools") {
                Some(Value::Array(listed)) => tools.append(listed),
                _ if !is_declared => return Ok(tools),
                _ => return Err(Fault::Protocol("its answer has no `tools` array".into())),
            }
            if tools.len() > MAX_TOOLS {
                return Err(Fault::Protocol(format!("it has over {MAX_TOOLS} tools")));
            }
            let Some(next) = page["nextCursor"].as_str().filter(|next| !next.is_empty()) else {
                return Ok(tools);
            };
            if !seen.insert(next.to_owned()) || seen.len() == MAX_PAGES {
                let cause = format!("the list repeats a page, or has over {MAX_PAGES}");
                return Err(Fault::Protocol(cause));
            }
            cursor = Some(next.to_owned());
        }
    }

    /// Drops malformed definitions with a warning, so that they do not cost the other tools.
    fn usable(&self, listed: Vec<Value>) -> Arc<[RemoteTool]> {
        let (mut tools, mut names, mut left_out) = (Vec::new(), HashSet::new(), Vec::new());
        for tool in listed {
            let name = tool["name"].as_str().unwrap_or_default().to_owned();
            let is_whole = !name.is_empty() && tool["inputSchema"].is_object();
            match tool {
                Value::Object(definition) if is_whole && names.insert(name.clone()) => {
                    tools.push(RemoteTool { name, definition });
                }
                _ => left_out.push(format!("{name:?}")),
            }
        }
        if !left_out.is_empty() {
            let cause = format!(
                "these tools lack a name of their own or an `inputSchema`, and are left out: {}",
                left_out.join(", ")
            );
            (self.shared.context.warn)(self.shared.error(Stage::Idle, Fault::Protocol(cause)));
        }
        tools.into()
    }

    pub async fn call(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        on_progress: &Option<OnProgress>,
    ) -> Result<Value, Fault> {
        // The transport learns from the list which arguments it is to repeat as headers.
        if self.is_stateless() {
            self.tools().await?;
        }
        self.confirm_session().await?;
        self.was_called.store(true, Relaxed);
        let mut params = CallToolRequestParams::new(tool.to_owned());
        params.arguments = Some(arguments.clone());
        self.in_time(async {
            loop {
                let request = CallToolRequest::new(params.clone()).into();
                let result = self.request(request, on_progress.clone()).await;
                // The session may have expired unnoticed, so the next call pings again.
                let result = result.inspect_err(|_| self.ignores_pings.store(false, Relaxed))?;
                if !self.is_stateless() || result["resultType"] != "input_required" {
                    return Ok(result);
                }
                // A stateless server sends no requests. It has the call repeated with the answers
                // instead.
                params.request_state = result["requestState"].as_str().map(str::to_owned);
                let questions = result["inputRequests"].as_object().into_iter().flatten();
                let answers = questions.map(|(key, asked)| Ok((key.clone(), self.answer(asked)?)));
                params.input_responses = Some(answers.collect::<Result<_, Fault>>()?);
                sleep(CONTINUATION_DELAY).await;
            }
        })
        .await
    }

    /// Learns of an expired session before a request that cannot be repeated.
    ///
    /// Many servers answer 400 for a session that they have forgotten. From a call that status
    /// would not prove that the tool did not run.
    async fn confirm_session(&self) -> Result<(), Fault> {
        let is_new = !self.was_called.load(Relaxed) && self.opened.elapsed() < NEW_SESSION;
        if is_new || !self.shared.has_session_id.load(Relaxed) || self.ignores_pings.load(Relaxed) {
            return Ok(());
        }
        let probe = |request| timeout(PROBE_TIMEOUT, self.request(request, None));
        let mut outcome = probe(ClientRequest::PingRequest(PingRequest::default())).await;
        // A ping may be refused only because the server lacks it, but every server lists its tools.
        if matches!(outcome, Ok(Err(Fault::Status(StatusCode::BAD_REQUEST, _)))) {
            outcome =
                probe(ListToolsRequest::with_param(PaginatedRequestParams::default()).into()).await;
        }
        match outcome {
            Ok(Err(fault @ (Fault::Expired | Fault::Login(_)))) => return Err(fault),
            // Any other fault is left for the request itself to meet.
            Ok(_) => {}
            Err(_) => self.ignores_pings.store(true, Relaxed),
        }
        Ok(())
    }

    fn answer(&self, request: &Value) -> Result<Value, Fault> {
        let method = request["method"].as_str().unwrap_or_default();
        let answer = Handler::new(&self.shared.context.workspace).answer(method);
        answer.ok_or_else(|| {
            Fault::Protocol(format!("it needs {method}, which clinch does not offer"))
        })
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let limit = self.shared.server.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let outcome = timeout(limit, work).await;
        outcome.unwrap_or(Err(Fault::TimedOut(limit)))
    }

    async fn request(
        &self,
        request: ClientRequest,
        on_progress: Option<OnProgress>,
    ) -> Result<Value, Fault> {
        let options = PeerRequestOptions::no_options();
        let handle = self.peer.send_request_with_option(request, options).await;
        let handle = handle.map_err(|_| Fault::Expired)?;
        let (result, raw) = oneshot::channel();
        let waiter = Waiter {
            result,
            progress_token: handle.progress_token.0.to_string(),
            on_progress,
        };
        let mut pending = Pending {
            connection: self,
            id: handle.id.to_string(),
            handle: None,
        };
        self.shared.expect(pending.id.clone(), waiter);
        let handle = pending.handle.insert(handle);
        let outcome = tokio::select! {
            biased;
            // If this result is unreadable, rmcp cannot read it either, so the early return cancels
            // its wait.
            Ok(result) = raw => Ok(result?),
            reply = &mut handle.rx => match reply {
                Ok(Ok(result)) => Ok(serde_json::to_value(result).unwrap_or_default()),
                Ok(Err(error)) => Err(error.into()),
                Err(_) => Err(Fault::Lost),
            },
        };
        pending.handle = None;
        outcome
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.connection.shared.forget(&self.id);
        if let (Some(handle), Ok(runtime)) = (self.handle.take(), Handle::try_current()) {
            let cancelling = self.connection.cancelling.clone().try_read_owned();
            runtime.spawn(async move {
                let _ = handle.cancel(None).await;
                drop(cancelling);
            });
        }
    }
}
