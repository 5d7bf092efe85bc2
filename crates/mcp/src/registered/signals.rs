//! The signals to pass on to a confined server, which has this process's standard streams.

use std::time::Duration;
use std::{io, thread};

use futures::stream::{poll_fn, select_all};
use futures::{Stream, StreamExt};
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

/// How long a server gets to end by itself, once nothing reads its output.
const GRACE: Duration = Duration::from_secs(3);

/// The signals that this process gets. They end when the client has gone.
pub fn until_abandoned() -> io::Result<impl Stream<Item = u8>> {
    let mut signals = Vec::new();
    for number in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
        let mut arrivals = signal(SignalKind::from_raw(number))?;
        signals
            .push(poll_fn(move |context| arrivals.poll_recv(context)).map(move |()| number as u8));
    }
    Ok(select_all(signals).take_until(abandonment()))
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
