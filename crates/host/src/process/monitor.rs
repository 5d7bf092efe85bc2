//! The task that carries a worker's messages and output, and reports how its process ended.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use clinch_base::error::Phase;
use clinch_base::lines::{Line, LineReader};
use clinch_base::protocol::{MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB};
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::{Confined, Ending, Outcome};
use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf, pipe};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use super::messages::{Dispatcher, Uncaught};
use super::output::Output;
use crate::identity::Identity;

/// How long after its last call a plugin counts as idle. The keeper is not told of every call.
const SETTLING: Duration = Duration::from_millis(250);

/// How long to wait for the end of a dead process's messages. A child may have its socket.
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(1);

type Lines<'a> = LineReader<ReadHalf<'a>>;

/// Why a process is at its end.
pub enum End {
    /// Its socket has closed, which it does by dying.
    Gone,
    Uncaught(Uncaught),
    Garbled(String),
    Dismissed,
    Killed(String),
    /// A call that was cancelled went on holding its thread.
    Cancelled(Phase),
}

pub async fn monitor(
    mut process: Confined,
    mut socket: UnixStream,
    dispatcher: Dispatcher,
    requests: mpsc::UnboundedReceiver<Vec<Bytes>>,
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
    let mut lines = LineReader::new(reader, MAX_MESSAGE_BYTES);
    let end = tokio::select! {
        end = read(&mut lines, &mut process, &dispatcher) => end,
        end = dispatcher.calls.keep_time() => end,
        end = write(writer, requests) => end,
        end = copying => end,
        end = stop.recv() => end.unwrap_or_else(|| End::Killed("its session was dropped".to_owned())),
    };

    let on_report = |report| dispatcher.note_report(report);
    let ending = match end {
        End::Gone | End::Uncaught(_) | End::Dismissed => process.dismiss(on_report).await,
        End::Garbled(_) | End::Killed(_) | End::Cancelled(_) => process.kill(on_report).await,
    };
    let is_stopped = matches!(
        ending,
        Ok(Ending {
            outcome: Outcome::Stopped,
            ..
        })
    );
    // Read only what the pipe holds now: a detached child may keep it open, and keep writing.
    for _ in 0..64 {
        let Ok(count @ 1..) = rustix::io::read(&pipe, &mut buffer[..]) else {
            break;
        };
        output.push(&buffer[..count]);
    }
    let death = describe(&end, ending, &dispatcher.identity).with_output(&output.finish());
    let knows_queue = !matches!(end, End::Garbled(_))
        && dispatcher.calls.are_queued()
        && hear_out(&mut lines, &dispatcher).await;
    let may_have_begun = |id, is_queued| match end {
        End::Uncaught((_, last_read)) if id > last_read => false,
        _ => !(is_queued && knows_queue),
    };
    let is_excused = is_stopped || matches!(end, End::Dismissed | End::Cancelled(_));
    if !dispatcher
        .calls
        .fail_all(&death, is_excused, may_have_begun)
        && !is_excused
        && !matches!(end, End::Killed(_))
    {
        dispatcher
            .host
            .warn(death.with_origin(dispatcher.identity.origin(Phase::Idle)));
    }
    // The host's folders go when its last holder does, so this must let go before `stop` closes.
    drop(dispatcher);
}

/// Reads what a dead process had sent. Returns whether that was all, and so tells which calls it
/// had begun.
async fn hear_out(lines: &mut Lines<'_>, dispatcher: &Dispatcher) -> bool {
    let reading = async {
        loop {
            match lines.next().await {
                Ok(Some(Line::Whole(line))) => drop(dispatcher.dispatch(&line)),
                Ok(Some(Line::Part(_))) => return false,
                // Dying with requests unread resets the connection, after all that was sent.
                Ok(None) | Err(_) => return true,
            }
        }
    };
    timeout(LAST_WORDS_TIMEOUT, reading).await.unwrap_or(false)
}

async fn read(lines: &mut Lines<'_>, process: &mut Confined, dispatcher: &Dispatcher) -> End {
    let (calls, mut settling) = (&dispatcher.calls, pin!(sleep(SETTLING)));
    let (mut is_busy, mut has_keeper) = (true, true);
    loop {
        let line = tokio::select! {
            line = lines.next() => line,
            report = process.report(), if has_keeper => {
                has_keeper = report.map(|report| dispatcher.note_report(report)).is_some();
                continue;
            }
            () = calls.sent.notified(), if !is_busy => {
                is_busy = true;
                process.set_busy(true);
                settling.as_mut().reset(Instant::now() + SETTLING);
                continue;
            }
            () = &mut settling, if is_busy => {
                is_busy = calls.sent.notified().now_or_never().is_some() || calls.are_awaited();
                if !is_busy {
                    process.set_busy(false);
                }
                settling.as_mut().reset(Instant::now() + SETTLING);
                continue;
            }
        };
        // A caller is to hear of a refusal before the result that it led to.
        while let Some(report) = process.sent_report() {
            dispatcher.note_report(report);
        }
        let line = match line {
            Ok(Some(Line::Whole(line))) if line.ends_with(b"\n") => line,
            Ok(Some(Line::Part(_))) => {
                return End::Garbled(format!("it is over the limit of {MAX_MESSAGE_MIB} MiB"));
            }
            // It may have died in the middle of a message.
            Ok(_) | Err(_) => return End::Gone,
        };
        match dispatcher.dispatch(&line) {
            Ok(None) => {}
            Ok(Some(uncaught)) => return End::Uncaught(uncaught),
            Err(error) => return End::Garbled(error.to_string()),
        }
    }
}

/// Never ends: after a failed write, the reader still has the worker's last words to read.
async fn write(
    mut writer: WriteHalf<'_>,
    mut requests: mpsc::UnboundedReceiver<Vec<Bytes>>,
) -> End {
    'writing: while let Some(request) = requests.recv().await {
        for piece in request {
            if writer.write_all(&piece).await.is_err() {
                break 'writing;
            }
        }
    }
    std::future::pending().await
}

fn describe(end: &End, ending: io::Result<Ending>, identity: &Identity) -> Error {
    let cause = match (end, ending.map(|it| it.outcome)) {
        (End::Uncaught((failure, _)), _) => {
            let cause = format!("its process crashed: {}", failure.message);
            return Error::from_failure(ErrorKind::Crashed, cause, failure);
        }
        (End::Garbled(cause), _) => {
            format!("its process was stopped for an unreadable message: {cause}")
        }
        (End::Dismissed, _) => "its process was stopped because its session ended".to_owned(),
        (End::Killed(reason), _) => format!("its process was stopped because {reason}"),
        (End::Cancelled(phase), _) => {
            format!("its process was stopped because its {phase} went on after it was cancelled")
        }
        (End::Gone, Ok(Outcome::OverLimit(resource))) => {
            let cause = format!(
                "it was stopped for {}",
                identity.limits.resources().excess(resource)
            );
            let help = resource.remedy(&identity.owner.argument());
            return Error::new(ErrorKind::Crashed, cause).with_help(help);
        }
        (End::Gone, Ok(Outcome::Stopped)) => {
            "its process was stopped by `clinch stop`, or because the plugin or a grant was taken away".to_owned()
        }
        (End::Gone, Ok(outcome)) => match outcome.status().code() {
            Some(code) => format!("its process exited with status {code}"),
            None => format!("its process was killed by {}", outcome.status()),
        },
        (End::Gone, Err(error)) => format!("its process was lost: {error}"),
    };
    Error::new(ErrorKind::Crashed, cause)
}
