//! Adds records to one plugin's part of the log.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use clinch_base::files::create_private;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::shelf::{OpenShelf, Shelf, open_to_append};
use super::{Entry, FORMAT_VERSION, Kind, Outcome, Record, Source};

const MICROSECONDS_A_DAY: u64 = 86_400_000_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Destination {
    /// The plugin's own folder in the log.
    pub folder: PathBuf,
    pub source: Source,
    /// Who is served, unless a record says otherwise.
    pub agent: Option<String>,
}

type OnFailure = Box<dyn Fn(io::Error) + Send + Sync>;

/// It opens nothing until there is something to write. A failure never reaches its caller.
pub struct Writer {
    pub destination: Destination,
    state: Mutex<State>,
    has_failed: AtomicBool,
    on_failure: OnFailure,
}

#[derive(Default)]
struct State {
    shelves: BTreeMap<Shelf, OpenShelf>,
    /// The last day on which each shelf was found full.
    full: BTreeMap<Shelf, u64>,
}

impl Writer {
    /// `on_failure` hears of the first record that cannot be written.
    pub fn new(
        destination: Destination,
        on_failure: impl Fn(io::Error) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            destination,
            state: Mutex::default(),
            has_failed: AtomicBool::new(false),
            on_failure: Box::new(on_failure),
        })
    }

    /// Makes the folder, which has to exist before a keeper can be allowed to write it.
    pub fn prepare(&self) -> bool {
        let folder = &self.destination.folder;
        let outcome = match folder.is_dir() {
            true => Ok(()),
            false => create_private(folder),
        };
        outcome.map_err(|error| self.fail(error)).is_ok()
    }

    pub fn write(&self, agent: Option<&str>, entry: &Entry) {
        let (time, shelf) = (now(), Shelf::of(entry));
        let day = time / MICROSECONDS_A_DAY;
        self.attempt(|| {
            let line = self.line(time, agent, entry)?;
            let state = &mut *self.state.lock().unwrap();
            let open = state.shelves.entry(shelf);
            let open = open.or_insert_with(|| OpenShelf::new(shelf));
            if open.append(&self.destination.folder, day, &line)?
                || state.full.insert(shelf, day) == Some(day)
            {
                return Ok(());
            }
            let gap = Entry::new(Kind::Gap, Outcome::Full).with_cause(shelf.name());
            self.write_alone(&format!("{}.{day}.full", shelf.name()), agent, &gap)
        });
    }

    /// Writes a fact that is worth one record, however often it comes up. No others can push it out.
    pub fn write_once(&self, agent: Option<&str>, entry: &Entry) {
        self.attempt(|| {
            let fact = serde_json::to_vec(&(&self.destination.source.server, entry))?;
            self.write_alone(&format!("once.{:.32x}", Sha256::digest(fact)), agent, entry)
        });
    }

    fn write_alone(&self, name: &str, agent: Option<&str>, entry: &Entry) -> io::Result<()> {
        let path = self.destination.folder.join(format!("{name}.jsonl"));
        let (length, mut file) = open_to_append(&path)?;
        match length {
            0 => file.write_all(&self.line(now(), agent, entry)?),
            // A file is kept for some time after its last change.
            _ => file.set_modified(SystemTime::now()),
        }
    }

    fn line(&self, time: u64, agent: Option<&str>, entry: &Entry) -> io::Result<Vec<u8>> {
        let record = Record {
            v: FORMAT_VERSION,
            time,
            agent: agent.or(self.destination.agent.as_deref()),
            source: &self.destination.source,
            entry,
        };
        let mut line = Vec::with_capacity(512);
        serde_json::to_writer(&mut line, &record)?;
        line.push(b'\n');
        Ok(line)
    }

    fn attempt(&self, write: impl Fn() -> io::Result<()>) {
        let outcome = match write() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                create_private(&self.destination.folder).and_then(|()| write())
            }
            outcome => outcome,
        };
        outcome.unwrap_or_else(|error| self.fail(error));
    }

    fn fail(&self, error: io::Error) {
        if !self.has_failed.swap(true, Ordering::Relaxed) {
            (self.on_failure)(error);
        }
    }
}

fn now() -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.unwrap_or_default().as_micros() as u64
}
