//! One worker process and its keeper, from their start to their death.

use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::protocol::MAX_MESSAGE_BYTES;
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::plan::OUT_OF_MEMORY;
use futures::StreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf, pipe};
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::calls::Calls;
use super::messages::{LastWords, Messages};
use super::output::Output;
use super::{Identity, Supervisor, launch};

/// For a keeper to clear up. Where the kernel does not stop signals, a plugin may have frozen it.
const PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it kills the process and all that it started.
pub struct Process {
    pub calls: Arc<Calls>,
    stop: mpsc::UnboundedSender<End>,
}

/// Why a process is at its end.
enum End {
    /// Its socket has closed, which it does by dying.
    Gone,
    Uncaught(LastWords),
    Garbled(String),
    Dismissed,
    Killed(String),
}

impl Process {
    pub fn spawn(
        supervisor: &Arc<Supervisor>,
        identity: &Arc<Identity>,
        entry: &Path,
    ) -> io::Result<Self> {
        let (plan, variables) = supervisor.prepare(identity, entry);
        let (mut command, socket) = launch::keeper(&supervisor.binary, variables)?;
        let (output, worker_output) = io::pipe()?;
        command
            .current_dir(&supervisor.workspace)
            .stdout(worker_output.try_clone()?)
            .stderr(worker_output);

        let output = pipe::Receiver::from_owned_fd(output.into())?;
        let (outgoing, requests) = mpsc::unbounded_channel();
        let _ = outgoing.send(plan.encode()?);
        let (stop, stop_requests) = mpsc::unbounded_channel();
        let calls = Arc::new(Calls::new(outgoing));
        let messages = Messages::new(supervisor.clone(), identity.clone(), calls.clone());
        tokio::spawn(monitor(
            command.spawn()?,
            socket,
            messages,
            requests,
            output,
            stop_requests,
        ));
        Ok(Self { calls, stop })
    }

    /// Ends the process and its group, but not the jobs that it has detached.
    pub async fn dismiss(&self) {
        self.end(End::Dismissed).await;
    }

    /// Ends all that descends from the process too. Other calls fail with `reason`.
    pub async fn kill(&self, reason: String) {
        self.end(End::Killed(reason)).await;
    }

    async fn end(&self, end: End) {
        let _ = self.stop.send(end);
        self.stop.closed().await;
    }
}

/// The task that owns the process.
async fn monitor(
    mut keeper: Child,
    mut socket: UnixStream,
    messages: Messages,
    requests: mpsc::UnboundedReceiver<Vec<u8>>,
    mut pipe: pipe::Receiver,
    mut stop: mpsc::UnboundedReceiver<End>,
) {
    let mut output = Output::new(|line| messages.print(line));
    let mut buffer = vec![0; 16 << 10];
    let copying = async {
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            output.push(&buffer[..count]);
        }
        std::future::pending().await
    };
    let (reader, writer) = socket.split();
    let end = tokio::select! {
        end = read(reader, &messages) => end,
        end = write(writer, requests) => end,
        end = copying => end,
        end = stop.recv() => end.unwrap_or_else(|| End::Killed("its session was dropped".to_owned())),
    };

    // The keeper tells a socket that is half shut from one that is closed.
    let mut socket = matches!(end, End::Dismissed | End::Uncaught(_)).then_some(socket);
    if let Some(socket) = &mut socket {
        let _ = socket.shutdown().await;
    }
    if tokio::time::timeout(PATIENCE, keeper.wait()).await.is_err() {
        let _ = keeper.start_kill();
    }
    let status = keeper.wait().await;
    // Only what the pipe holds now: a detached child may keep it open, and keep writing.
    for _ in 0..64 {
        let Ok(count @ 1..) = rustix::io::read(&pipe, &mut buffer[..]) else {
            break;
        };
        output.push(&buffer[..count]);
    }
    let death = describe(&end, status, &messages.identity).with_output(&output.finish());
    let last_read = match end {
        End::Uncaught((_, last_read)) => Some(last_read),
        _ => None,
    };
    if !messages.calls.die(&death, last_read) && !matches!(end, End::Dismissed | End::Killed(_)) {
        messages
            .supervisor
            .warn(death.with_origin(messages.identity.origin(Phase::Idle)));
    }
    // The session's folders go with the last hold on its supervisor, and `end` waits for `stop`.
    drop(messages);
}

async fn read(reader: ReadHalf<'_>, messages: &Messages) -> End {
    let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
    loop {
        let line = match lines.next().await {
            Some(Ok(line)) => line,
            Some(Err(error @ LinesCodecError::MaxLineLengthExceeded)) => {
                return End::Garbled(error.to_string());
            }
            Some(Err(_)) | None => return End::Gone,
        };
        match messages.dispatch(&line) {
            Ok(None) => {}
            Ok(Some(last_words)) => return End::Uncaught(last_words),
            // The process died in the middle of a message.
            Err(error) if error.is_eof() => return End::Gone,
            Err(error) => return End::Garbled(error.to_string()),
        }
    }
}

/// Never ends: after a failed write, the reader still has the worker's last words to read.
async fn write(mut writer: WriteHalf<'_>, mut requests: mpsc::UnboundedReceiver<Vec<u8>>) -> End {
    while let Some(request) = requests.recv().await {
        if writer.write_all(&request).await.is_err() {
            break;
        }
    }
    std::future::pending().await
}

fn describe(end: &End, status: io::Result<ExitStatus>, identity: &Identity) -> Error {
    let cause = match (end, status) {
        (End::Uncaught((failure, _)), _) => {
            let cause = format!("its process crashed: {}", failure.message);
            return Error::from_failure(ErrorKind::Crashed, cause, failure);
        }
        (End::Garbled(cause), _) => {
            format!("its process was stopped for an unreadable message: {cause}")
        }
        (End::Dismissed, _) => "its process was stopped because its session ended".to_owned(),
        (End::Killed(reason), _) => format!("its process was stopped because {reason}"),
        (End::Gone, Ok(status)) => match status.code() {
            Some(OUT_OF_MEMORY) => {
                let cause = format!(
                    "it was stopped for using more than its limit of {} MiB of memory",
                    identity.limits.memory_mib()
                );
                let help = format!(
                    "raise that with --max-memory MIB, or for good with: clinch plugin limit {} --max-memory MIB",
                    identity.owner.argument()
                );
                return Error::new(ErrorKind::Crashed, cause).with_help(help);
            }
            Some(code) => format!("its process exited with status {code}"),
            None => format!("its process was killed by {status}"),
        },
        (End::Gone, Err(error)) => format!("its process was lost: {error}"),
    };
    Error::new(ErrorKind::Crashed, cause)
}
