//! The threads that wait on behalf of a call, for a pipe's other end or for a server.

use std::os::unix::thread::JoinHandleExt;
use std::sync::Mutex;
use std::thread::{self, JoinHandle};
use std::{mem, ptr};

use rustix::io::Errno;

use super::Result;
use super::listener::Listener;

const MAX_THREADS: usize = 512;
const INTERRUPT: libc::c_int = libc::SIGURG;

/// Each with its notification's id.
pub struct Waiting(Mutex<Vec<(u64, JoinHandle<()>)>>);

impl Waiting {
    pub fn new() -> Self {
        extern "C" fn do_nothing(_: libc::c_int) {}
        // SAFETY: zero is a valid `sigaction`. Without `SA_RESTART`, the signal ends a blocked call.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = do_nothing as *const () as usize;
            libc::sigaction(INTERRUPT, &action, ptr::null_mut());
        }
        Self(Mutex::default())
    }

    /// Only `work` can be interrupted. The kernel counts a call as answered while it is still being
    /// handed a file, and an interrupt then would take the file back.
    pub fn start<T>(
        &self,
        id: u64,
        work: impl FnOnce() -> T + Send + 'static,
        reply: impl FnOnce(T) + Send + 'static,
    ) -> Result<()> {
        let mut threads = self.0.lock().unwrap();
        if threads.len() >= MAX_THREADS {
            return Err(Errno::AGAIN);
        }
        let thread = thread::Builder::new()
            .spawn(|| {
                let outcome = work();
                block_interrupt();
                reply(outcome);
            })
            .map_err(|_| Errno::AGAIN)?;
        threads.push((id, thread));
        Ok(())
    }

    /// Ends the waits whose callers have died. A pipe would otherwise seem to have a reader.
    pub fn sweep(&self, listener: &Listener) {
        let mut threads = self.0.lock().unwrap();
        threads.retain(|(_, thread)| !thread.is_finished());
        for (_, thread) in threads.iter().filter(|(id, _)| !listener.is_waiting(*id)) {
            // SAFETY: the thread has not been joined, so its id is valid.
            unsafe { libc::pthread_kill(thread.as_pthread_t(), INTERRUPT) };
        }
    }
}

fn block_interrupt() {
    // SAFETY: zero is an empty `sigset_t`, and only this thread's mask changes.
    unsafe {
        let mut signals: libc::sigset_t = mem::zeroed();
        libc::sigaddset(&mut signals, INTERRUPT);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, ptr::null_mut());
    }
}
