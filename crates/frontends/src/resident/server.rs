//! A resident's life: it listens, answers, and makes way when it is idle, outdated or told to.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use clinch_base::files::{At, remove};
use clinch_base::{Error, memory};
use clinch_host::Tracking;
use clinch_session::{Session, SessionConfig};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{Instant, interval, timeout};
use tokio_util::sync::CancellationToken;

use super::client::unusable;
use super::commands::Commands;
use super::environment::Variables;
use super::events::Events;
use super::protocol::{self, MAX_INPUT_BYTES, Request, Response, Task};
use super::record::{Claim, Record};
use super::sessions::Sessions;
use super::{Address, janitor};
use crate::hook::Event;
use crate::socket;

const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(1);
/// How long a client gets to send its request, or to take the response.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30);
/// The room for a request's two lines, of which the client's variables take most.
const MAX_HEAD_BYTES: u64 = 16 << 20;

/// Whom a resident answers.
pub enum Role<'a> {
    Events(Box<Events<'a>>),
    Commands(&'a dyn Commands),
}

pub struct Resident {
    claim: Claim,
    record: Record,
    greeting: Vec<u8>,
    listener: std::os::unix::net::UnixListener,
    config: SessionConfig,
}

impl Resident {
    /// Makes a resident of the process that a client has started. Once that has worked, standard
    /// output is closed; an error is to be printed there.
    ///
    /// # Safety
    ///
    /// The process must have started no thread, and own no descriptor but the standard three.
    pub unsafe fn open(address: Address, mut config: SessionConfig) -> Result<Self, Error> {
        // SAFETY: the caller vouches for it.
        unsafe { janitor::detach() };
        let path = address.record();
        let file = File::from(io::stdin().as_fd().try_clone_to_owned().at(&path)?);
        let claim = Claim { address, file };
        if !claim.is_held() {
            return Err(Error::file(&path, "it is not this process's own record"));
        }
        let mut record = Record::read(&claim.address).at(&path)?;
        let greeting = protocol::greeting(&config.host.binary)?;
        let mut listen = || {
            // The lock must not pass to the programs that this one starts.
            rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
            // SAFETY: the caller vouches for it.
            unsafe { janitor::fork(&claim) }?;
            record.pid = std::process::id();
            claim.write(&record)?;
            remove(&claim.address.socket())?;
            let listener = socket::listen(&claim.address.socket())?;
            janitor::close_output().map(|()| listener)
        };
        let listener = listen().map_err(|error| unusable(&claim.address, error))?;
        config.host.workspace.clone_from(&record.workspace);
        config.host.agent.clone_from(&record.agent);
        config.host.session_id.clone_from(&record.session);
        config.host.tracking = config.host.tracking.max(Tracking::Sources);
        config.user = None;
        Ok(Self {
            claim,
            record,
            greeting,
            listener,
            config,
        })
    }

    /// Answers until it has been idle for that long, or has made way. `stop` ends it at once, but
    /// for the plugins' cleanups.
    pub async fn serve(
        self,
        role: Role<'_>,
        idle_limit: Duration,
        stop: impl Future,
    ) -> Result<(), Error> {
        let listener = UnixListener::from_std(self.listener).at(&self.claim.address.socket())?;
        let cline = self.config.host.dirs.cline.clone();
        super::list(&cline);
        let server = Server {
            claim: self.claim,
            record: self.record,
            greeting: self.greeting,
            variables: Variables::current(),
            sessions: Sessions::new(self.config),
            role,
            idle_since: Cell::new(Some(Instant::now())),
            retiring: CancellationToken::new(),
        };
        let work = async { tokio::join!(server.accept(listener), server.maintain(idle_limit)) };
        tokio::select! { _ = work => {}, _ = stop => {} }
        server.retire();
        server.sessions.close().await;
        // If someone has removed the record, the socket is still there.
        super::list(&cline);
        Ok(())
    }
}

pub(super) struct Server<'a> {
    claim: Claim,
    record: Record,
    greeting: Vec<u8>,
    pub variables: Variables,
    pub sessions: Sessions,
    role: Role<'a>,
    /// This is `None` while a request is being answered.
    idle_since: Cell<Option<Instant>>,
    retiring: CancellationToken,
}

impl Server<'_> {
    /// Gives up the address. The requests that have been accepted are still answered.
    pub fn retire(&self) {
        self.claim.release();
        self.retiring.cancel();
    }

    async fn accept(&self, listener: UnixListener) {
        let mut exchanges = FuturesUnordered::new();
        loop {
            tokio::select! {
                () = self.retiring.cancelled() => break,
                accepted = socket::accept(&listener) => match accepted {
                    Ok(stream) => exchanges.push(self.exchange(stream)),
                    Err(_) => self.retire(),
                },
                Some(_) = exchanges.next() => {}
            }
            self.idle_since.set(exchanges.is_empty().then(Instant::now));
        }
        drop(listener);
        exchanges.count().await;
    }

    async fn maintain(&self, idle_limit: Duration) {
        let mut ticks = interval(MAINTENANCE_INTERVAL.min(idle_limit));
        while (self.retiring.run_until_cancelled(ticks.tick()).await).is_some() {
            let idle_time = self.idle_since.get().map(|since| since.elapsed());
            if idle_time >= Some(idle_limit) || !self.claim.is_held() {
                self.retire();
            }
            self.sessions.close_retired().await;
            memory::return_unused();
        }
    }

    async fn exchange(&self, mut stream: UnixStream) -> io::Result<()> {
        let Some((request, input)) = timeout(TRANSFER_TIMEOUT, self.receive(&mut stream)).await??
        else {
            self.retire();
            return send(&mut stream, &Response::Outdated).await;
        };
        match (&self.role, &request.task) {
            (Role::Events(events), Task::Hook { agent, sender }) => {
                let event = agent.parse().and_then(|agent| Event::parse(agent, &input));
                (self.answer_event(events, stream, &request, (event, sender))).await
            }
            (Role::Commands(commands), Task::Command(order)) => {
                let order = (order, &request.variables);
                self.carry_out(*commands, stream, order, input).await
            }
            // The two kinds never have the same address.
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Gives `None` for a client of another build.
    async fn receive(&self, stream: &mut UnixStream) -> io::Result<Option<(Request, Vec<u8>)>> {
        let mut reader = BufReader::new(stream.take(MAX_HEAD_BYTES + MAX_INPUT_BYTES));
        let (mut greeting, mut head, mut input) = (Vec::new(), Vec::new(), Vec::new());
        reader.read_until(b'\n', &mut greeting).await?;
        if greeting.ends_with(b"\n") && greeting != self.greeting {
            return Ok(None);
        }
        reader.read_until(b'\n', &mut head).await?;
        let request: Request = serde_json::from_slice(&head)?;
        input.resize(request.input_bytes.min(MAX_INPUT_BYTES) as usize, 0);
        reader.read_exact(&mut input).await?;
        Ok(Some((request, input)))
    }

    pub fn note_plugins(&self, session: &Session) {
        let mut record = self.record.clone();
        let names = session.plugins().iter().map(|it| it.manifest.name.clone());
        record.plugins = names.collect();
        let _ = self.claim.write(&record);
    }
}

pub(super) async fn send(stream: &mut UnixStream, response: &Response) -> io::Result<()> {
    let line = protocol::line(response)?;
    timeout(TRANSFER_TIMEOUT, stream.write_all(&line)).await?
}
