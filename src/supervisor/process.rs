//! One worker process, from its start to its death.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::{env, io};

use futures::StreamExt;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::calls::Calls;
use super::output::Output;
use super::{Identity, Supervisor};
use crate::error::Phase;
use crate::event::Listener;
use crate::protocol::{Emitted, Failure, MAX_MESSAGE_BYTES, Reply, ReplyKind, WORKER_NAME};
use crate::{Error, ErrorKind, Event};

/// Dropping it kills the process and its children.
pub struct Process {
    pub calls: Arc<Calls>,
    stop: mpsc::UnboundedSender<String>,
}

/// Why a process is at its end.
enum End {
    /// It closed its socket, which it does by dying.
    Gone,
    Uncaught {
        failure: Failure,
        last_read: u64,
    },
    Garbled(String),
    Stopped(String),
}

impl Process {
    pub fn spawn(
        supervisor: &Supervisor,
        identity: &Arc<Identity>,
        entry: &Path,
    ) -> io::Result<Self> {
        let (socket, worker_socket) = UnixStream::pair()?;
        let (output, worker_output) = io::pipe()?;
        let node = supervisor.state.node_link();
        let mut command = Command::new(&supervisor.binary);
        command
            .arg0(WORKER_NAME)
            .args([entry, node])
            .args(supervisor.cache_folder(entry))
            .current_dir(&supervisor.workspace)
            .env("PWD", &supervisor.workspace)
            .stdin(OwnedFd::from(worker_socket))
            .stdout(worker_output.try_clone()?)
            .stderr(worker_output);
        // Last, so that `node` is found on a machine without one, and a real one still wins.
        let search_path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let folders = env::split_paths(&search_path).chain(node.parent().map(Path::to_owned));
        command.env(
            "PATH",
            env::join_paths(folders).unwrap_or(search_path.clone()),
        );

        socket.set_nonblocking(true)?;
        let (reader, writer) = tokio::net::UnixStream::from_std(socket)?.into_split();
        let output = pipe::Receiver::from_owned_fd(output.into())?;
        let (outgoing, requests) = mpsc::unbounded_channel();
        let (stop, stop_requests) = mpsc::unbounded_channel();
        let calls = Arc::new(Calls::new(outgoing));
        let monitor = Monitor {
            child: Group(command.spawn()?),
            calls: calls.clone(),
            identity: identity.clone(),
            listener: supervisor.listener.clone(),
        };
        tokio::spawn(monitor.run(reader, write(writer, requests), output, stop_requests));
        Ok(Self { calls, stop })
    }

    /// Kills the process and waits until it is gone. Other calls fail with `reason`.
    pub async fn stop(&self, reason: &str) {
        let _ = self.stop.send(reason.to_owned());
        self.stop.closed().await;
    }
}

/// The worker leads a process group, which holds whatever it starts.
struct Group(Child);

impl Group {
    fn kill(&mut self) {
        // There is no id once the worker has been waited for, so a reused one is never hit.
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            // The worker first: until it has run, there is no group.
            let _ = self.0.start_kill();
            let _ = kill_process_group(pid, Signal::KILL);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The task that owns the process.
struct Monitor {
    child: Group,
    calls: Arc<Calls>,
    identity: Arc<Identity>,
    listener: Listener,
}

impl Monitor {
    async fn run(
        mut self,
        reader: OwnedReadHalf,
        writing: impl Future<Output = End>,
        mut pipe: pipe::Receiver,
        mut stop: mpsc::UnboundedReceiver<String>,
    ) {
        let (identity, listener) = (self.identity.clone(), self.listener.clone());
        let mut output = Output::new(move |line| {
            listener(Event::Output {
                plugin: identity.label(),
                line,
            })
        });
        let mut buffer = vec![0; 16 << 10];
        let copying = async {
            while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
                output.push(&buffer[..count]);
            }
            std::future::pending().await
        };
        let end = tokio::select! {
            end = self.read(reader) => end,
            end = writing => end,
            end = copying => end,
            reason = stop.recv() => End::Stopped(reason.unwrap_or_default()),
        };

        self.child.kill();
        let status = self.child.0.wait().await;
        // Only what the pipe holds now: a detached child may keep it open, and keep writing.
        for _ in 0..64 {
            let Ok(count @ 1..) = rustix::io::read(&pipe, &mut buffer[..]) else {
                break;
            };
            output.push(&buffer[..count]);
        }
        let death = describe(&end, status).with_output(&output.finish());
        let last_read = match end {
            End::Uncaught { last_read, .. } => Some(last_read),
            _ => None,
        };
        if !self.calls.die(&death, last_read) && !matches!(end, End::Stopped(_)) {
            (self.listener)(Event::Warning(
                death.with_origin(self.identity.origin(Phase::Idle)),
            ));
        }
    }

    async fn read(&self, reader: OwnedReadHalf) -> End {
        let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
        loop {
            let line = match lines.next().await {
                Some(Ok(line)) => line,
                Some(Err(error @ LinesCodecError::MaxLineLengthExceeded)) => {
                    return End::Garbled(error.to_string());
                }
                Some(Err(_)) | None => return End::Gone,
            };
            match self.dispatch(&line) {
                Ok(None) => {}
                Ok(Some(end)) => return end,
                // The process died in the middle of a message.
                Err(error) if error.is_eof() => return End::Gone,
                Err(error) => return End::Garbled(error.to_string()),
            }
        }
    }

    fn dispatch(&self, line: &str) -> serde_json::Result<Option<End>> {
        let Reply { kind, id, body } = serde_json::from_str(line)?;
        let failure = || serde_json::from_str::<Failure>(body.get());
        match kind {
            ReplyKind::Result => self.calls.answer(id, Ok(body.to_owned())),
            ReplyKind::Failure => self.calls.answer(id, Err(failure()?.into())),
            ReplyKind::Crash => {
                return Ok(Some(End::Uncaught {
                    failure: failure()?,
                    last_read: id,
                }));
            }
            ReplyKind::Update => {
                if let Some(listener) = self.calls.update_listener(id)
                    && let Some(update) = self.parse_or_warn(body.get())
                {
                    listener(update);
                }
            }
            ReplyKind::Dropped => {
                self.warn_of_dropped(&serde_json::from_str::<String>(body.get())?)
            }
            ReplyKind::Event => {
                if let Some(Emitted { name, payload }) = self.parse_or_warn(body.get()) {
                    (self.listener)(Event::Emitted {
                        plugin: self.identity.label(),
                        name,
                        payload,
                    });
                }
            }
        }
        Ok(None)
    }

    fn parse_or_warn<T: serde::de::DeserializeOwned>(&self, body: &str) -> Option<T> {
        serde_json::from_str(body)
            .map_err(|error| self.warn_of_dropped(&error.to_string()))
            .ok()
    }

    fn warn_of_dropped(&self, cause: &str) {
        let cause = format!(
            "an update or event from {:?} was dropped: {cause}",
            self.identity.label()
        );
        (self.listener)(Event::Warning(Error::new(ErrorKind::Unsendable, cause)));
    }
}

/// Never ends: after a failed write, the reader still has the worker's last words to read.
async fn write(mut writer: OwnedWriteHalf, mut requests: mpsc::UnboundedReceiver<Vec<u8>>) -> End {
    while let Some(request) = requests.recv().await {
        if writer.write_all(&request).await.is_err() {
            break;
        }
    }
    std::future::pending().await
}

fn describe(end: &End, status: io::Result<ExitStatus>) -> Error {
    let cause = match (end, status) {
        (End::Uncaught { failure, .. }, _) => {
            let cause = format!("its process crashed: {}", failure.message);
            return Error::from_failure(ErrorKind::Crashed, cause, failure);
        }
        (End::Garbled(cause), _) => {
            format!("its process was stopped for an unreadable message: {cause}")
        }
        (End::Stopped(reason), _) => format!("its process was stopped because {reason}"),
        (End::Gone, Ok(status)) => match status.code() {
            Some(code) => format!("its process exited with status {code}"),
            None => format!("its process was killed by {status}"),
        },
        (End::Gone, Err(error)) => format!("its process was lost: {error}"),
    };
    Error::new(ErrorKind::Crashed, cause)
}
