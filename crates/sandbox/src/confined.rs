//! The host's handle on a confined process.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::pin::pin;
use std::process::ExitStatus;

use clinch_base::protocol::Reply;
use futures::{Stream, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use crate::gap::Gap;
use crate::plan::{Plan, WORKER_NAME};

/// A running keeper, and the program under it.
pub struct Confined {
    /// It exits as its program did.
    pub keeper: Child,
    /// When this closes, the keeper kills all that the program started.
    pub socket: UnixStream,
}

impl Confined {
    pub(crate) fn start(
        binary: &Path,
        plan: &Plan,
        cwd: &Path,
        variables: Vec<(OsString, OsString)>,
        output: Option<OwnedFd>,
    ) -> io::Result<Self> {
        let (mut socket, keepers_end) = std::os::unix::net::UnixStream::pair()?;
        let plan = plan.encode()?;
        let mut command = Command::new(binary);
        command
            .arg0(WORKER_NAME)
            .env_clear()
            .envs(variables)
            .current_dir(cwd)
            .stdin(OwnedFd::from(keepers_end));
        if let Some(output) = output {
            command.stdout(output.try_clone()?).stderr(output);
        }
        let keeper = command.spawn()?;
        drop(command);
        // If the keeper has died already, its status and its output say more than this would.
        let _ = socket.write_all(&plan);
        socket.set_nonblocking(true)?;
        Ok(Self {
            keeper,
            socket: UnixStream::from_std(socket)?,
        })
    }

    /// Waits for a program that is not a worker, and passes `signals` on to it. If they end first,
    /// the program is killed.
    pub async fn wait(
        mut self,
        signals: impl Stream<Item = u8>,
        mut on_gap: impl FnMut(Gap),
    ) -> io::Result<ExitStatus> {
        let (reader, mut writer) = self.socket.split();
        let (mut reports, mut signals) = (BufReader::new(reader).lines(), pin!(signals));
        loop {
            tokio::select! {
                line = reports.next_line() => match line {
                    Ok(Some(line)) => parse_gap(&line).into_iter().for_each(&mut on_gap),
                    _ => break,
                },
                signal = signals.next() => match signal {
                    Some(number) => drop(writer.write_u8(number).await),
                    None => break,
                },
            }
        }
        drop(self.socket);
        self.keeper.wait().await
    }
}

/// A keeper reports nothing else about a program that is not a worker.
fn parse_gap(line: &str) -> Option<Gap> {
    serde_json::from_str(serde_json::from_str::<Reply>(line).ok()?.body.get()).ok()
}
