//! The task that carries a worker's messages and output, and reports how its process ended.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::protocol::MAX_MESSAGE_BYTES;
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::Confined;
use clinch_sandbox::plan::OUT_OF_MEMORY;
use futures::StreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{ReadHalf, WriteHalf, pipe};
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::messages::{Dispatcher, Uncaught};
use super::output::Output;
use crate::identity::Identity;

/// How long a keeper gets to clear up. Where the kernel does not stop signals, a plugin may have frozen it.
const KEEPER_TIMEOUT: Duration = Duration::from_secs(5);

/// Why a process is at its end.
pub enum End {
    /// Its socket has closed, which it does by dying.
    Gone,
    Uncaught(Uncaught),
    Garbled(String),
    Dismissed,
    Killed(String),
}

pub async fn monitor(
    Confined {
        mut keeper,
        mut socket,
    }: Confined,
    dispatcher: Dispatcher,
    requests: mpsc::UnboundedReceiver<Vec<u8>>,
    mut pipe: pipe::Receiver,
    mut stop: mpsc::UnboundedReceiver<End>,
) {
    let mut output = Output::new(|line| dispatcher.print(line));
    let mut buffer = vec![0; 16 << 10];
    let copying = async {
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            output.push(&buffer[..count]);
        }
        std::future::pending().await
    };
    let (reader, writer) = socket.split();
    let end = tokio::select! {
        end = read(reader, &dispatcher) => end,
        end = write(writer, requests) => end,
        end = copying => end,
        end = stop.recv() => end.unwrap_or_else(|| End::Killed("its session was dropped".to_owned())),
    };

    // Half closing the socket tells the keeper to spare detached jobs. Closing it kills them.
    let mut socket = matches!(end, End::Dismissed | End::Uncaught(_)).then_some(socket);
    if let Some(socket) = &mut socket {
        let _ = socket.shutdown().await;
    }
    if tokio::time::timeout(KEEPER_TIMEOUT, keeper.wait())
        .await
        .is_err()
    {
        let _ = keeper.start_kill();
    }
    let status = keeper.wait().await;
    // Read only what the pipe holds now: a detached child may keep it open, and keep writing.
    for _ in 0..64 {
        let Ok(count @ 1..) = rustix::io::read(&pipe, &mut buffer[..]) else {
            break;
        };
        output.push(&buffer[..count]);
    }
    let death = describe(&end, status, &dispatcher.identity).with_output(&output.finish());
    let last_read = match end {
        End::Uncaught((_, last_read)) => Some(last_read),
        _ => None,
    };
    if !dispatcher.calls.fail_all(&death, last_read)
        && !matches!(end, End::Dismissed | End::Killed(_))
    {
        dispatcher
            .host
            .warn(death.with_origin(dispatcher.identity.origin(Phase::Idle)));
    }
    // The host's folders go when its last holder does, so this must let go before `stop` closes.
    drop(dispatcher);
}

async fn read(reader: ReadHalf<'_>, dispatcher: &Dispatcher) -> End {
    let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
    loop {
        let line = match lines.next().await {
            Some(Ok(line)) => line,
            Some(Err(error @ LinesCodecError::MaxLineLengthExceeded)) => {
                return End::Garbled(error.to_string());
            }
            Some(Err(_)) | None => return End::Gone,
        };
        match dispatcher.dispatch(&line) {
            Ok(None) => {}
            Ok(Some(uncaught)) => return End::Uncaught(uncaught),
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
