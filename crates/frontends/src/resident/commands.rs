//! A resident's part in `call --keep` and `command --keep`: it does the work for as long as the
//! client listens, and lends it the client's terminal.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use async_trait::async_trait;
use clinch_base::Error;
use clinch_host::log::on_behalf_of;
use clinch_sandbox::Grants;
use clinch_session::{Session, ToolSource};
use clinch_tools::BuiltIn;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::console::{Console, Cue};
use super::environment::Variables;
use super::protocol::{self, Order, PULSE_INTERVAL, Response};
use super::server::Server;

/// It gives `None` if the client needs another resident.
pub type Opening<'a> = LocalBoxFuture<'a, Result<Option<Arc<Session>>, Error>>;

/// The command line's own code, which a resident runs on a client's behalf.
#[async_trait(?Send)]
pub trait Commands {
    /// Gives what the client is to be told, or `None` if `session` does. Dropping it cancels the work.
    async fn run(
        &self,
        details: &Value,
        input: Vec<u8>,
        console: Arc<Console>,
        session: Opening<'_>,
    ) -> Option<Box<RawValue>>;
}

impl Server<'_> {
    pub(super) async fn carry_out(
        &self,
        commands: &dyn Commands,
        mut stream: UnixStream,
        (order, variables): (&Order, &Variables),
        input: Vec<u8>,
    ) -> io::Result<()> {
        let (console, cues) = Console::new(order.terminal.clone());
        let (console, (conclude, conclusion)) = (Arc::new(console), oneshot::channel());
        let session = self.session_for(order, variables).boxed_local();
        let work = async {
            let work = commands.run(&order.details, input, console.clone(), session);
            let outcome = on_behalf_of(order.command.as_str().into(), work).await;
            let _ = conclude.send(outcome.map_or(Response::Outdated, Response::Finished));
            std::future::pending().await
        };
        let (reader, writer) = stream.split();
        tokio::select! {
            never = work => never,
            hung_up = listen(reader, &console) => hung_up,
            told = tell(writer, cues, conclusion) => told,
        }
    }

    async fn session_for(
        &self,
        order: &Order,
        variables: &Variables,
    ) -> Result<Option<Arc<Session>>, Error> {
        // A session reads the user's skills once.
        let reads_skills = order.tool.as_deref().and_then(BuiltIn::named) == Some(BuiltIn::Skills);
        let is_stale = |session: &Session| reads_skills || session.has_failed_plugin();
        let note = |_: Option<&Session>, new: &Session| self.note_plugins(new);
        let session = self.sessions.current(is_stale, note).await;
        let is_suited = match &session {
            Ok(session) if sees_every_variable(session, order.tool.as_deref()) => {
                self.variables.are_like(variables)
            }
            session => self.variables.suit(variables, session.as_deref().ok()),
        };
        if !is_suited {
            self.retire();
            return Ok(None);
        }
        session.map(Some)
    }
}

/// Commands and MCP servers get all of the resident's variables, and so does a plugin with `--all`.
fn sees_every_variable(session: &Session, tool: Option<&str>) -> bool {
    let is_unconfined = |name: &str| match BuiltIn::named(name) {
        Some(tool) => matches!(tool, BuiltIn::RunCommands | BuiltIn::FetchWebContent),
        None if clinch_mcp::client::may_be_tool_name(name) => (session.all_tools().iter())
            .all(|it| it.name() != name || !matches!(it.source(), ToolSource::Plugin(_))),
        None => false,
    };
    let mut grants = session
        .plugins()
        .iter()
        .map(|it| &it.worker.identity().grants);
    tool.is_some_and(is_unconfined) || grants.any(Grants::is_all)
}

/// Returns when the client has hung up.
async fn listen(reader: ReadHalf<'_>, console: &Console) -> io::Result<()> {
    let mut lines = BufReader::new(reader).lines();
    while let Some(line) = lines.next_line().await? {
        console.take_answer(serde_json::from_str(&line)?);
    }
    Ok(())
}

/// Returns when the client has been sent the conclusion, after all that came before it.
async fn tell(
    mut writer: WriteHalf<'_>,
    mut cues: mpsc::Receiver<Cue>,
    conclusion: oneshot::Receiver<Response>,
) -> io::Result<()> {
    let mut conclusion = pin!(conclusion);
    loop {
        let (response, is_last) = tokio::select! {
            biased;
            Some(cue) = cues.recv() => (Response::Cue(cue), false),
            response = &mut conclusion => (response.map_err(io::Error::other)?, true),
            () = sleep(PULSE_INTERVAL) => (Response::Pulse, false),
        };
        writer.write_all(&protocol::line(&response)?).await?;
        if is_last {
            return Ok(());
        }
    }
}
