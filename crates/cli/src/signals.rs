//! Ctrl-C, `SIGTERM` and a terminal that closes, for commands that have something to clear up.

use std::process::ExitCode;

use clinch_base::Error;
use futures::future::OptionFuture;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::process::{runtime, system_error};

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// This is `None` under `nohup`.
    hangup: Option<Signal>,
}

impl Signals {
    /// Starts listening, after which these signals no longer end the process. It needs a runtime.
    pub fn listen() -> Result<Self, Error> {
        let listen =
            |kind| signal(kind).map_err(|error| system_error("cannot handle signals", error));
        Ok(Self {
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
            hangup: handles_hangup()
                .then(|| listen(SignalKind::hangup()))
                .transpose()?,
        })
    }

    /// Returns the work's output, or else the exit status for the signal that cut it short.
    pub async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Result<T, ExitCode> {
        let kind = tokio::select! {
            output = work => return Ok(output),
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
            Some(_) = OptionFuture::from(self.hangup.as_mut().map(Signal::recv)) => SignalKind::hangup(),
        };
        Err(ExitCode::from(128 + kind.as_raw_value() as u8))
    }
}

/// Does the work on a new runtime. A signal drops it, and gives the status.
pub fn interruptible(
    work: impl Future<Output = Result<ExitCode, Error>>,
) -> Result<ExitCode, Error> {
    runtime()?.block_on(async { Signals::listen()?.unless(work).await.unwrap_or_else(Ok) })
}

/// Whether `SIGHUP` should be handled, which it should not under `nohup`.
pub fn handles_hangup() -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action);
        action.sa_sigaction != libc::SIG_IGN
    }
}
