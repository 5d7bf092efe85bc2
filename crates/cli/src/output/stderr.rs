//! Writes to standard error, directly or from a background thread.
//!
//! An MCP client need not read its server's standard error. Once that pipe is full a write blocks,
//! and on the thread of `serve` it would stop every reply.

use std::io::{self, Write};
use std::sync::{Condvar, Mutex};
use std::time::Duration;
use std::{mem, thread};

use super::remote;

const MAX_QUEUED_BYTES: usize = 8 << 20;
/// How long the process waits at its end for a reader to take what is still queued.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// This holds `None` while writes are direct.
static QUEUE: Mutex<Option<Queue>> = Mutex::new(None);
static CHANGED: Condvar = Condvar::new();

#[derive(Default)]
struct Queue {
    text: String,
    /// The number of messages that did not fit since the last write.
    dropped: usize,
    /// Whether everything has been written.
    is_flushed: bool,
}

/// Flushes the queue when it is dropped.
pub struct Background(());

pub fn write(text: &str) {
    if let Some(console) = remote::console() {
        return console.show(text);
    }
    let mut state = QUEUE.lock().unwrap();
    let Some(queue) = state.as_mut() else {
        drop(state);
        return write_now(text);
    };
    match queue.text.len() < MAX_QUEUED_BYTES {
        true => queue.text.push_str(text),
        false => queue.dropped += 1,
    }
    queue.is_flushed = false;
    CHANGED.notify_all();
}

/// Makes [`write`] return at once for the rest of the process.
pub fn move_to_background() -> io::Result<Background> {
    let mut state = QUEUE.lock().unwrap();
    thread::Builder::new().spawn(drain)?;
    *state = Some(Queue::default());
    Ok(Background(()))
}

impl Drop for Background {
    fn drop(&mut self) {
        let is_pending =
            |state: &mut Option<Queue>| state.as_ref().is_some_and(|it| !it.is_flushed);
        drop(CHANGED.wait_timeout_while(QUEUE.lock().unwrap(), FLUSH_TIMEOUT, is_pending));
    }
}

fn drain() {
    let mut state = QUEUE.lock().unwrap();
    while let Some(queue) = state.as_mut() {
        if queue.text.is_empty() {
            queue.is_flushed = true;
            CHANGED.notify_all();
            state = CHANGED.wait(state).unwrap();
            continue;
        }
        let Queue { text, dropped, .. } = mem::take(queue);
        drop(state);
        write_now(&text);
        if dropped > 0 {
            write_now(&format!(
                "note: {dropped} messages were dropped, because standard error was not being read\n"
            ));
        }
        state = QUEUE.lock().unwrap();
    }
}

fn write_now(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
