//! A client for one MCP server, which connects when it is first used and again after a fault.

mod connection;
mod duplex;
mod fault;
mod handler;
mod http;
mod link;
mod name;
mod oauth;
mod requests;
mod secrets;
mod sse;
mod stdio;
mod streamable;

use std::mem;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use clinch_base::backoff::Backoff;
use clinch_base::{Error, ErrorKind};
use futures::FutureExt;
use futures::future::{RemoteHandle, Shared};
use serde_json::{Map, Value};

use self::connection::Connection;
use self::fault::{Fault, Stage};
pub use self::name::{may_be_tool_name, may_be_tool_of, tool_name};
pub use self::oauth::login::log_in;
use super::Server;

pub struct Client {
    server: Arc<Server>,
    host: Host,
    state: Mutex<State>,
}

/// What a client needs of the program around it.
#[derive(Clone)]
pub struct Host {
    /// The server's one root, and where a local one runs.
    pub workspace: PathBuf,
    /// Logins that Cline does not share are kept under it.
    pub cline_dir: PathBuf,
    pub warn: Arc<dyn Fn(Error) + Send + Sync>,
    /// The server has said that its tools changed, or has been connected to anew.
    pub on_tools_changed: Arc<dyn Fn() + Send + Sync>,
}

pub struct RemoteTool {
    /// The server's own name for it.
    pub name: String,
    /// As it was listed. Its `inputSchema` is an object.
    pub definition: Map<String, Value>,
}

/// Given `{progress, total?, message?}`.
pub type OnProgress = Arc<dyn Fn(Value) + Send + Sync>;

/// It runs as a task, so that a slow start outlasts a caller who gives up, and all share one outcome.
type Attempt = Shared<RemoteHandle<Result<Arc<Connection>, Error>>>;

#[derive(Default)]
struct State {
    attempt: Option<Attempt>,
    backoff: Backoff,
}

impl Client {
    pub fn new(server: Server, host: Host) -> Self {
        Self {
            server: Arc::new(server),
            host,
            state: Mutex::default(),
        }
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Cached until the server announces a change, or is connected to anew.
    pub async fn tools(&self) -> Result<Arc<[RemoteTool]>, Error> {
        let list = |connection: Arc<Connection>| async move { connection.tools().await };
        self.ask(Stage::Listing, list).await
    }

    /// The result as the server sent it, `isError` or not. Dropping the future cancels the call.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Value,
        on_progress: Option<OnProgress>,
    ) -> Result<Value, Error> {
        let arguments = match arguments {
            Value::Object(arguments) => arguments,
            Value::Null => Map::new(),
            _ => {
                let name = tool_name(&self.server.name, tool);
                let cause = format!("the input of {name:?} must be a JSON object");
                return Err(Error::new(ErrorKind::InvalidInput, cause));
            }
        };
        let (arguments, on_progress) = (&arguments, &on_progress);
        let call = |connection: Arc<Connection>| async move {
            let outcome = connection.call(tool, arguments, on_progress).await;
            if let Ok(_) | Err(Fault::Rpc(_)) = outcome {
                self.state.lock().unwrap().backoff = Backoff::default();
            }
            outcome
        };
        self.ask(Stage::Calling(tool), call).await
    }

    /// Ends the session, or the process. The next use connects again.
    pub async fn close(&self) {
        let attempt = mem::take(&mut *self.state.lock().unwrap()).attempt;
        if let Some(Ok(connection)) = attempt.and_then(FutureExt::now_or_never) {
            connection.close().await;
        }
    }

    /// Asks once more, on a new connection, only if the server cannot have acted the first time.
    async fn ask<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        stage: Stage<'_>,
        request: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T, Error> {
        let mut may_retry = true;
        loop {
            let connection = self.attempt()?.await?;
            let fault = match request(connection.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            if fault.is_undelivered() {
                connection.link.end(fault.clone());
                if mem::take(&mut may_retry) {
                    continue;
                }
            }
            return Err(connection.link.error(stage, fault));
        }
    }

    fn attempt(&self) -> Result<Attempt, Error> {
        let state = &mut *self.state.lock().unwrap();
        if let Some(attempt) = &state.attempt {
            let failure = match attempt.clone().now_or_never() {
                None => return Ok(attempt.clone()),
                Some(Ok(connection)) => match connection.fault() {
                    None => return Ok(attempt.clone()),
                    Some(fault) => connection.link.error(Stage::Idle, fault),
                },
                Some(Err(error)) => error,
            };
            state.backoff.restart(Instant::now()).map_err(|wait| {
                let seconds = wait.as_secs_f64().ceil();
                failure.followed_by(&format!("; it is not tried again for {seconds} s"))
            })?;
        }
        let (server, host) = (self.server.clone(), self.host.clone());
        let is_again = state.attempt.is_some();
        let (task, attempt) = async move {
            let connection = Connection::open(&server, &host).await?;
            if is_again {
                (host.on_tools_changed)();
            }
            Ok(Arc::new(connection))
        }
        .remote_handle();
        tokio::spawn(task);
        Ok(state.attempt.insert(attempt.shared()).clone())
    }
}
