//! Asks a question at the terminal, so that only what is typed for it answers it.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep_until};

use super::remote;
use super::terminal::{clear_status, eprint};

/// How long after a question is withdrawn the keys that come are taken to have been meant for it.
const REACTION_TIME: Duration = Duration::from_secs(1);

/// Whoever asks holds this. It says when a question was last withdrawn.
static TURN: Mutex<Option<Instant>> = Mutex::const_new(None);

/// A question on the screen. Dropping it before it is answered withdraws it.
struct Pending {
    turn: MutexGuard<'static, Option<Instant>>,
    is_answered: bool,
}

/// Asks a question that has been made safe. The answer is empty if there is none.
pub fn ask(question: &str) -> String {
    let mut answer = String::new();
    match show(question).and_then(|()| io::stdin().read_line(&mut answer)) {
        Ok(_) => answer.trim().to_owned(),
        Err(_) => String::new(),
    }
}

/// As [`ask`], while other work goes on. Dropping the future withdraws the question, and leaves no
/// reader behind.
pub async fn ask_in_background(question: String) -> String {
    if let Some(console) = remote::console() {
        return console.ask(question).await;
    }
    let turn = TURN.lock().await;
    if let Some(withdrawn) = *turn {
        sleep_until(withdrawn + REACTION_TIME).await;
    }
    if show(&question).is_err() {
        return String::new();
    }
    let mut pending = Pending {
        turn,
        is_answered: false,
    };
    let answer = read_line().await.unwrap_or_default();
    pending.is_answered = true;
    answer.trim().to_owned()
}

impl Drop for Pending {
    fn drop(&mut self) {
        if !self.is_answered {
            *self.turn = Some(Instant::now());
            discard_input();
            eprint("\nThat question was withdrawn.");
        }
    }
}

fn show(question: &str) -> io::Result<()> {
    // What was typed before the question is no answer to it.
    discard_input();
    clear_status();
    io::stderr().write_all(format!("{question} ").as_bytes())
}

fn discard_input() {
    // SAFETY: it takes no pointers.
    unsafe { libc::tcflush(libc::STDIN_FILENO, libc::TCIFLUSH) };
}

async fn read_line() -> io::Result<String> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    // SAFETY: it takes over the descriptor, which nothing else can then close.
    let input = unsafe { AsyncFd::register_with_interest(input, Interest::READABLE) }?;
    let (mut line, mut bytes) = (Vec::new(), [0; 4096]);
    while !line.ends_with(b"\n") {
        let reading = input.async_io(Interest::READABLE, |input| {
            // The terminal is the shell's too, so it must not be made non-blocking.
            let mut watched = [PollFd::new(input, PollFlags::IN)];
            match poll(&mut watched, Some(&Timespec::default()))? {
                0 => Err(io::ErrorKind::WouldBlock.into()),
                _ => Ok(rustix::io::read(input, &mut bytes)?),
            }
        });
        match reading.await {
            Ok(0) => break,
            Ok(count) => line.extend(&bytes[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    String::from_utf8(line).map_err(io::Error::other)
}
