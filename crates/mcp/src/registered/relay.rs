//! Stands for a confined server before whoever started this process. The server has the standard
//! streams themselves, so only signals and its end have to be passed on.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;
use std::{io, thread};

use clinch_host::launch;
use clinch_sandbox::kernel::Gap;
use clinch_sandbox::plan::Plan;
use futures::StreamExt;
use futures::stream::{poll_fn, select_all};
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

/// For a server to end by itself, once nothing reads its output.
const GRACE: Duration = Duration::from_secs(3);

/// A copy of standard input that the keeper inherits: its own is the control socket.
pub fn lend_input() -> io::Result<OwnedFd> {
    Ok(rustix::io::dup(io::stdin())?)
}

/// However this process ends, its socket closes, and the keeper then kills all that is left.
pub async fn run(
    binary: &Path,
    variables: Vec<(OsString, OsString)>,
    plan: &Plan,
    mut on_gap: impl FnMut(Gap),
) -> io::Result<ExitStatus> {
    let mut signals = Vec::new();
    for number in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
        let mut arrivals = signal(SignalKind::from_raw(number))?;
        signals.push(poll_fn(move |context| arrivals.poll_recv(context)).map(move |()| number));
    }
    let mut signals = select_all(signals);

    let (mut command, mut socket) = launch::keeper(binary, variables)?;
    let mut keeper = command.spawn()?;
    drop(command);
    socket.write_all(&plan.encode()?).await?;
    let (reader, mut writer) = socket.split();
    let mut reports = BufReader::new(reader).lines();
    let mut abandoned = std::pin::pin!(abandonment());
    loop {
        tokio::select! {
            line = reports.next_line() => match line {
                Ok(Some(line)) => Gap::parse(&line).into_iter().for_each(&mut on_gap),
                _ => break,
            },
            Some(number) = signals.next() => drop(writer.write_u8(number as u8).await),
            () = &mut abandoned => break,
        }
    }
    drop(socket);
    keeper.wait().await
}

/// Ends a while after the client has gone: one that was killed has sent no signal.
async fn abandonment() {
    let (gone, is_gone) = oneshot::channel();
    thread::spawn(move || {
        let output = io::stdout();
        let mut watched = [PollFd::new(&output, PollFlags::empty())];
        let _ = retry_on_intr(|| poll(&mut watched, None));
        if watched[0]
            .revents()
            .intersects(PollFlags::ERR | PollFlags::HUP)
        {
            let _ = gone.send(());
        }
    });
    match is_gone.await {
        Ok(()) => tokio::time::sleep(GRACE).await,
        Err(_) => std::future::pending().await,
    }
}
