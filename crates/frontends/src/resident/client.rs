//! Asks a resident, and starts one if there is none.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use clinch_base::files::{At, create_private};
use clinch_base::{Error, ErrorKind};
use rustix::process::Signal;
use serde_json::value::RawValue;

use super::console::Conversation;
use super::environment::Variables;
use super::protocol::{self, Request, Response, Task};
use super::record::Claim;
use super::{Address, Record};
use crate::hook::Reply;
use crate::socket;

/// How often a resident may fail to start, or go without having read the request.
const MAX_SETBACKS: usize = 8;
/// The wait between two looks for a resident that another client is starting.
const PAUSE: Duration = Duration::from_millis(2);

pub struct Client<'a> {
    /// This process's own executable. A resident of any other is replaced.
    pub binary: &'a Path,
    pub task: Task,
    pub input: &'a [u8],
    /// When the resident is to give up on an event. For a command, one has to be found by then.
    pub deadline: Instant,
    /// How much longer it gets to say so, before it is killed. For a command, it is how long it
    /// may be silent.
    pub grace: Duration,
}

impl Client<'_> {
    /// If there is no resident, `launch` gives the record of a new one, and the command that
    /// becomes it. The task is never done twice.
    pub fn ask(
        &self,
        address: &Address,
        launch: impl Fn() -> (Record, Command),
    ) -> Result<Reply, Error> {
        reply_in(self.request(address, None, launch)?)
    }

    /// As [`ask`](Self::ask), for a command.
    pub fn converse(
        &self,
        address: &Address,
        conversation: &Conversation,
        launch: impl Fn() -> (Record, Command),
    ) -> Result<Box<RawValue>, Error> {
        match self.request(address, Some(conversation), launch)? {
            Response::Finished(ending) => Ok(ending),
            _ => Err(cut_short()),
        }
    }

    fn request(
        &self,
        address: &Address,
        conversation: Option<&Conversation>,
        launch: impl Fn() -> (Record, Command),
    ) -> Result<Response, Error> {
        let mut setbacks = 0;
        while setbacks < MAX_SETBACKS {
            match self.ask_running(address, conversation)? {
                Outcome::Answered(response) => return Ok(response),
                Outcome::TurnedAway => setbacks += 1,
                Outcome::Vacant => match claim(address)? {
                    Some(claim) => {
                        start(&claim, launch()).inspect_err(|_| claim.release())?;
                        setbacks += 1;
                    }
                    None => sleep(PAUSE),
                },
            }
        }
        let cause = "the resident session keeps ending or hanging up; try `clinch doctor`";
        Err(Error::new(ErrorKind::Crashed, cause))
    }

    /// As [`ask`](Self::ask), but it starts no resident.
    pub fn ask_if_running(&self, address: &Address) -> Result<Option<Reply>, Error> {
        Ok(match self.ask_running(address, None)? {
            Outcome::Answered(response) => Some(reply_in(response)?),
            Outcome::Vacant | Outcome::TurnedAway => None,
        })
    }

    fn ask_running(
        &self,
        address: &Address,
        conversation: Option<&Conversation>,
    ) -> Result<Outcome, Error> {
        let time = self.deadline.saturating_duration_since(Instant::now());
        if time.is_zero() {
            let cause =
                "no resident session was ready in time; `clinch stop` ends one that is stuck";
            return Err(Error::new(ErrorKind::TimedOut, cause));
        }
        let (stream, peer) = match socket::connect(&address.socket()) {
            Err(error) if socket::is_vacant(&error) => return Ok(Outcome::Vacant),
            connected => connected.map_err(|error| unusable(address, error))?,
        };
        let greeting = protocol::greeting(self.binary)?;
        match self.exchange(&stream, greeting, time, conversation) {
            Ok(Response::Failed(cause)) => Err(Error::new(ErrorKind::Refused, cause)),
            Ok(Response::Outdated) => Ok(Outcome::TurnedAway),
            Ok(response) => Ok(Outcome::Answered(response)),
            Err(error) => match error.kind() {
                // The kernel says this only if some of the request was never read.
                io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe => {
                    Ok(Outcome::TurnedAway)
                }
                io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
                    peer.signal(Signal::KILL);
                    let cause = "the resident session has stopped answering, and is being replaced; try again";
                    Err(Error::new(ErrorKind::TimedOut, cause))
                }
                _ => Err(cut_short()),
            },
        }
    }

    fn exchange(
        &self,
        stream: &UnixStream,
        mut head: Vec<u8>,
        time: Duration,
        conversation: Option<&Conversation>,
    ) -> io::Result<Response> {
        head.extend(protocol::line(&Request {
            task: self.task.clone(),
            time,
            variables: Variables::current(),
            input_bytes: self.input.len() as u64,
        })?);
        // One write wakes the resident once.
        head.extend(self.input);
        match conversation {
            Some(conversation) => self.attend(stream, &head, conversation),
            None => {
                let mut stream = Timed(stream, self.deadline + self.grace);
                stream.write_all(&head)?;
                read(&mut BufReader::new(stream))
            }
        }
    }

    fn attend(
        &self,
        stream: &UnixStream,
        request: &[u8],
        conversation: &Conversation,
    ) -> io::Result<Response> {
        if !conversation.begin(stream.try_clone()?) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        stream.set_read_timeout(Some(self.grace))?;
        stream.set_write_timeout(Some(self.grace))?;
        (&*stream).write_all(request)?;
        let mut reader = BufReader::new(stream);
        let mut response = read(&mut reader)?;
        loop {
            match response {
                Response::Cue(cue) => (conversation.on_cue)(cue),
                Response::Pulse => {}
                last => return Ok(last),
            }
            // The work has begun, so a reset now means only that an answer was left unread.
            response = read(&mut reader).map_err(|error| match error.kind() {
                io::ErrorKind::ConnectionReset => io::ErrorKind::UnexpectedEof.into(),
                _ => error,
            })?;
        }
    }
}

fn read(reader: &mut impl BufRead) -> io::Result<Response> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

fn reply_in(response: Response) -> Result<Reply, Error> {
    match response {
        Response::Done(reply) => Ok(reply),
        _ => Err(cut_short()),
    }
}

fn cut_short() -> Error {
    let cause = "the resident session ended before it had answered; try again";
    Error::new(ErrorKind::Crashed, cause)
}

enum Outcome {
    Answered(Response),
    /// Nobody listens at the address.
    Vacant,
    /// The resident has not begun the task, and never will.
    TurnedAway,
}

fn claim(address: &Address) -> Result<Option<Claim>, Error> {
    let claim = create_private(address.folder()).and_then(|()| Claim::take(address));
    claim.map_err(|error| unusable(address, error))
}

/// Returns once the resident listens. Its standard input is the locked record, and its output says
/// why it could not start.
fn start(claim: &Claim, (record, mut command): (Record, Command)) -> Result<(), Error> {
    let file = claim.write(&record).and_then(|()| claim.file.try_clone());
    let file = file.map_err(|error| unusable(&claim.address, error))?;
    command.stdin(file).stdout(Stdio::piped());
    let child = command.stderr(Stdio::null()).spawn();
    let mut complaint = String::new();
    if let Some(mut output) = child.at(command.get_program().as_ref())?.stdout {
        let _ = output.read_to_string(&mut complaint);
    }
    match complaint.trim() {
        "" => Ok(()),
        cause => Err(Error::new(ErrorKind::Configuration, cause)),
    }
}

pub(super) fn unusable(address: &Address, error: io::Error) -> Error {
    let cause = format!(
        "a resident session cannot have its socket here: {error}; make this a folder that you can write, or set CLINE_DIR"
    );
    Error::file(address.folder(), cause)
}

/// A stream with one deadline for all of its reads and writes.
struct Timed<'a>(&'a UnixStream, Instant);

impl Timed<'_> {
    /// It is never zero, so that an answer is still read after this process was held up.
    fn left(&self) -> Option<Duration> {
        Some(self.1.saturating_duration_since(Instant::now()).max(PAUSE))
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.set_read_timeout(self.left())?;
        self.0.read(buffer)
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.set_write_timeout(self.left())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
