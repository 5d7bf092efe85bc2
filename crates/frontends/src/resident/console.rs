//! A command's terminal, as the resident reaches it and as the command's own process offers it.

use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::protocol::{self, Answer};

/// How many messages may wait for a client that is not reading. Later output is dropped.
const MAX_WAITING: usize = 100_000;

/// What the resident has to know in order to write and ask as the command itself would.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terminal {
    pub folder: PathBuf,
    pub is_in_colour: bool,
    pub can_ask: bool,
}

/// What a command's process is to do for the resident. The texts have been made safe.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cue {
    /// Write this to standard error.
    Show(String),
    Ask {
        number: u64,
        question: String,
    },
    /// The open question needs no answer any more.
    Withdraw,
}

/// The resident's end.
pub struct Console {
    pub terminal: Terminal,
    cues: mpsc::Sender<Cue>,
    questions: AtomicU64,
    /// This keeps to one question at a time.
    turn: tokio::sync::Mutex<()>,
    open: Mutex<Option<(u64, oneshot::Sender<String>)>>,
}

/// Withdraws a question that is dropped before it has been answered.
struct Asking<'a>(&'a Console);

impl Console {
    pub(super) fn new(terminal: Terminal) -> (Self, mpsc::Receiver<Cue>) {
        let (cues, receiver) = mpsc::channel(MAX_WAITING);
        let console = Self {
            terminal,
            cues,
            questions: AtomicU64::new(0),
            turn: Default::default(),
            open: Mutex::default(),
        };
        (console, receiver)
    }

    pub fn show(&self, text: &str) {
        let _ = self.cues.try_send(Cue::Show(text.to_owned()));
    }

    /// The answer is empty if there is none.
    pub async fn ask(&self, question: String) -> String {
        let _turn = self.turn.lock().await;
        let number = self.questions.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        *self.open.lock().unwrap() = Some((number, sender));
        let _asking = Asking(self);
        match self.cues.send(Cue::Ask { number, question }).await {
            Ok(()) => answer.await.unwrap_or_default(),
            Err(_) => String::new(),
        }
    }

    /// An answer that crossed the withdrawal of its question must not count for the next.
    pub(super) fn take_answer(&self, Answer { number, text }: Answer) {
        let open = self.open.lock().unwrap().take_if(|it| it.0 == number);
        if let Some((_, sender)) = open {
            let _ = sender.send(text);
        }
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        if self.0.open.lock().unwrap().take().is_some() {
            let _ = self.0.cues.try_send(Cue::Withdraw);
        }
    }
}

/// The command's end. One thread waits for the resident, and another may answer or hang up.
pub struct Conversation {
    pub(super) on_cue: Box<dyn Fn(Cue) + Send + Sync>,
    line: Mutex<Line>,
}

#[derive(Default)]
struct Line {
    stream: Option<UnixStream>,
    is_over: bool,
}

impl Conversation {
    pub fn new(on_cue: impl Fn(Cue) + Send + Sync + 'static) -> Self {
        Self {
            on_cue: Box::new(on_cue),
            line: Mutex::default(),
        }
    }

    pub fn answer(&self, number: u64, text: String) {
        if let Some(mut stream) = self.line.lock().unwrap().stream.as_ref() {
            let _ = protocol::line(&Answer { number, text }).map(|it| stream.write_all(&it));
        }
    }

    /// Has the resident cancel the work, and then close the connection.
    pub fn hang_up(&self) {
        let mut line = self.line.lock().unwrap();
        line.is_over = true;
        let _ = line.stream.as_ref().map(|it| it.shutdown(Shutdown::Write));
    }

    /// Returns false if it has been hung up, so that no work is to be asked for.
    pub(super) fn begin(&self, stream: UnixStream) -> bool {
        let mut line = self.line.lock().unwrap();
        line.stream = Some(stream);
        !line.is_over
    }
}
