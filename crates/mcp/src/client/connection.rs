//! Opening and closing one session with a server.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clinch_base::blocking::blocking;
use clinch_base::{Error, ErrorKind};
use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::{Peer, RoleClient};
use tokio::sync::RwLock;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::fault::{Fault, Stage};
use super::handler::Handler;
use super::http::Http;
use super::state::ConnectionState;
use super::stdio::Process;
use super::tool::ToolList;
use super::{ClientContext, sse, stdio, streamable};
use crate::{Server, Transport};

/// `npx` and `uvx` download a server when it is first started.
const LOCAL_START: Duration = Duration::from_secs(120);
const REMOTE_START: Duration = Duration::from_secs(10);
const SLOW_START: Duration = Duration::from_secs(10);
/// How long each step of closing a connection may take.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

type Service = RunningService<RoleClient, Handler>;

pub struct Connection {
    pub shared: Arc<ConnectionState>,
    pub peer: Peer<RoleClient>,
    pub listing: tokio::sync::Mutex<Option<ToolList>>,
    /// A read lock is held while a cancellation is being sent, so that closing can wait for it.
    pub cancelling: Arc<RwLock<()>>,
    pub opened: Instant,
    pub was_called: AtomicBool,
    /// Whether a ping has gone unanswered, after which none is sent until a call fails.
    pub ignores_pings: AtomicBool,
    service: Mutex<Option<Service>>,
    process: Option<Process>,
}

impl Connection {
    pub async fn open(server: &Arc<Server>, context: &ClientContext) -> Result<Self, Error> {
        let transport = server.expanded()?;
        let shared = ConnectionState::new(server, context);
        let outcome = announcing_delay(&shared, Self::negotiate(&shared, &transport)).await;
        outcome.map_err(|fault| shared.error(Stage::Connecting, fault))
    }

    /// Connects in whichever version the server speaks. The variables in `transport` must be
    /// expanded.
    pub async fn negotiate(
        shared: &Arc<ConnectionState>,
        transport: &Transport,
    ) -> Result<Self, Fault> {
        let mut fault = match Self::start(shared, transport, ClientLifecycleMode::Initialize).await
        {
            Ok(connection) => return Ok(connection),
            Err(fault) => fault,
        };

        // From protocol version 2026-07-28 there is no `initialize`.  It is still tried first,
        // because some older servers ignore a request that they do not know, or crash on it.
        if let Fault::Rpc(_) = fault {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            let mode = ClientLifecycleMode::Discover { preferred_versions };
            match Self::start(&shared.for_retry(), transport, mode).await {
                Ok(connection) => return Ok(connection),
                Err(other @ Fault::Protocol(_)) => fault = other,
                Err(_) => {}
            }
        }

        if let Some(other) = alternative(transport, &fault) {
            let shared = shared.for_retry();
            if let Ok(probe) = Self::start(&shared, &other, ClientLifecycleMode::Initialize).await {
                probe.close().await;
                fault = Fault::WrongTransport;
            }
        }
        Err(fault)
    }

    async fn start(
        shared: &Arc<ConnectionState>,
        transport: &Transport,
        mode: ClientLifecycleMode,
    ) -> Result<Self, Fault> {
        let limit = shared.server.timeout.unwrap_or(match transport {
            Transport::Stdio(_) => LOCAL_START,
            _ => REMOTE_START,
        });
        let deadline = Instant::now() + limit;
        let workspace = shared.context.workspace.clone();
        let handler = blocking(move || Handler::new(&workspace)).await;
        let mut process = None;
        let handshake = async {
            let service = match transport {
                Transport::Stdio(stdio) => {
                    let (stdio, shared) = (stdio.clone(), shared.clone());
                    let (started, pipes) = blocking(move || stdio::start(&stdio, &shared)).await?;
                    process = Some(started);
                    serve_client_with_lifecycle(handler, pipes, mode).await
                }
                Transport::Sse { remote, .. } => {
                    let stream = sse::open(Http::new(remote, shared).await?, deadline).await?;
                    serve_client_with_lifecycle(handler, stream, mode).await
                }
                Transport::StreamableHttp(remote) => {
                    let session = streamable::open(Http::new(remote, shared).await?);
                    serve_client_with_lifecycle(handler, session, mode).await
                }
            };
            service.map_err(Fault::from)
        };
        // The handshake is boxed, or every future that may connect would be as large as it is.
        let outcome = timeout_at(deadline, Box::pin(handshake)).await;
        let service = match outcome.unwrap_or(Err(Fault::TimedOut(limit))) {
            Ok(service) => service,
            Err(fault) => {
                // The process's last output and its status are known only once it has stopped.
                if let Some(process) = process {
                    process.stop().await;
                }
                return Err(match fault {
                    Fault::Expired | Fault::Lost => shared.ending().unwrap_or(fault),
                    other => other,
                });
            }
        };
        let connection = Self {
            shared: shared.clone(),
            peer: service.peer().clone(),
            listing: tokio::sync::Mutex::default(),
            cancelling: Arc::default(),
            opened: Instant::now(),
            was_called: AtomicBool::default(),
            ignores_pings: AtomicBool::default(),
            service: Mutex::new(Some(service)),
            process,
        };
        let _ = timeout_at(deadline, connection.subscribe()).await;
        Ok(connection)
    }

    /// Whether the server speaks a version of the protocol that has no `initialize`.
    pub fn is_stateless(&self) -> bool {
        (self.peer.peer_info()).is_some_and(|info| !info.protocol_version.has_initialize())
    }

    /// Subscribes to changes of tools, which a stateless server announces only on request.
    async fn subscribe(&self) -> Option<()> {
        let info = self.peer.peer_info().filter(|_| self.is_stateless())?;
        (info.capabilities.tools.as_ref()?.list_changed).filter(|is_offered| *is_offered)?;
        let filter = SubscriptionFilter::builder().tools_list_changed().build();
        let mut subscription = self.peer.listen(filter).await.ok()?;
        tokio::spawn(async move { while let Ok(Some(_)) = subscription.next().await {} });
        Some(())
    }

    /// Says why the connection can no longer be used, if it cannot.
    pub fn fault(&self) -> Option<Fault> {
        let is_closed = self.peer.is_transport_closed();
        self.shared.ending().or(is_closed.then_some(Fault::Lost))
    }

    pub async fn close(&self) {
        let _ = timeout(CLOSE_TIMEOUT, self.cancelling.write()).await;
        let service = self.service.lock().unwrap().take();
        if let Some(mut service) = service {
            let _ = service.close_with_timeout(CLOSE_TIMEOUT).await;
        }
        if let Some(process) = &self.process {
            process.stop().await;
        }
    }
}

async fn announcing_delay<T>(shared: &ConnectionState, work: impl Future<Output = T>) -> T {
    let server = &shared.server;
    let is_waited_for = server.timeout.is_none_or(|limit| limit > SLOW_START)
        && matches!(server.transport, Transport::Stdio(_));
    tokio::pin!(work);
    tokio::select! {
        output = &mut work => return output,
        () = sleep(SLOW_START), if is_waited_for => {}
    }
    let cause = format!("MCP server {:?} is still starting", server.name);
    let help = "a server that npx or uvx has to download is slow only once".to_owned();
    let warning = Error::new(ErrorKind::Unreachable, cause).with_help(help);
    (shared.context.warn)(warning.with_output(&shared.last_output()));
    work.await
}

/// Gives the other remote transport, if the fault may come from using the wrong one.
fn alternative(transport: &Transport, fault: &Fault) -> Option<Transport> {
    if !matches!(
        fault,
        Fault::Status(..) | Fault::BadResponse(_) | Fault::Lost
    ) {
        return None;
    }
    match transport.clone() {
        Transport::Stdio(_) => None,
        Transport::Sse { remote, .. } => Some(Transport::StreamableHttp(remote)),
        Transport::StreamableHttp(remote) => Some(Transport::Sse {
            remote,
            is_assumed: false,
        }),
    }
}
