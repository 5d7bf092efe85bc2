//! The worker's end of the control socket.

use std::cell::Cell;
use std::future::Future;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::rc::Rc;

use clinch_base::footprint;
use clinch_base::protocol::{Failure, MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB};
use deno_error::JsErrorBox;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use serde::Serialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::sync::Mutex;

use super::ops::Channel;

static WRITER: std::sync::Mutex<Option<OwnedFd>> = std::sync::Mutex::new(None);

pub struct Socket {
    reader: Mutex<Lines<BufReader<tokio::net::UnixStream>>>,
    /// How many messages JavaScript has been given.
    received: Cell<u64>,
}

impl Socket {
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        let reader = UnixStream::from(socket);
        reader.set_nonblocking(true)?;
        let reader = BufReader::with_capacity(64 << 10, tokio::net::UnixStream::from_std(reader)?);
        Ok(Self {
            reader: Mutex::new(reader.lines()),
            received: Cell::new(0),
        })
    }

    /// Reports the error that ends the worker. The count tells the host which calls never started.
    pub fn report_crash(&self, failure: &Failure) {
        report("crash", self.received.get(), failure);
    }
}

pub fn open(socket: OwnedFd) {
    *WRITER.lock().unwrap() = Some(socket);
}

/// Sends a message that comes from Rust, on any thread.
pub fn report(kind: &str, id: u64, body: &impl Serialize) {
    if let Ok(body) = serde_json::to_value(body) {
        let _ =
            write_all(format!("{}\n", json!({ "type": kind, "id": id, "body": body })).as_bytes());
    }
}

/// This blocks, so that a message is out before the plugin can loop or exit.
fn write_all(mut bytes: &[u8]) -> io::Result<()> {
    let writer = WRITER.lock().unwrap();
    let writer = writer.as_ref().ok_or(io::ErrorKind::NotConnected)?;
    while !bytes.is_empty() {
        match rustix::io::write(writer, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                let _ = poll(&mut [PollFd::new(writer, PollFlags::OUT)], None);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

impl Channel for Socket {
    fn receive(self: Rc<Self>) -> Pin<Box<dyn Future<Output = Result<String, JsErrorBox>>>> {
        Box::pin(async move {
            let line = self.reader.lock().await.next_line().await;
            let line = line.map_err(JsErrorBox::from_err)?;
            self.received.set(self.received.get() + 1);
            line.ok_or_else(|| JsErrorBox::generic("the host is gone"))
        })
    }

    fn has_message(&self) -> bool {
        self.reader.try_lock().is_ok_and(|mut lines| {
            let reader = lines.get_ref();
            let unread = || rustix::io::ioctl_fionread(reader.get_ref());
            !reader.buffer().is_empty() || unread().is_ok_and(|bytes| bytes > 0)
        })
    }

    fn begin_footprint(&self) {
        footprint::begin();
    }

    fn end_footprint(&self) -> serde_json::Value {
        json!(footprint::end())
    }

    fn send(&self, message: &str) -> Result<(), JsErrorBox> {
        if message.len() > MAX_MESSAGE_BYTES {
            let size = message.len().div_ceil(1 << 20);
            return Err(JsErrorBox::range_error(format!(
                "it is {size} MiB of JSON, and the limit is {MAX_MESSAGE_MIB} MiB"
            )));
        }
        write_all(message.as_bytes()).map_err(JsErrorBox::from_err)
    }
}
