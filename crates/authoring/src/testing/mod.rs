//! `plugin test`: runs each test file in a confined worker, and hosts the sessions that it starts.

mod agent;
pub mod coverage;
mod dry_run;
mod harness;
mod heard;
mod messages;
mod misuse;
pub mod project;
mod snapshots;

use std::mem::take;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clinch_base::error::Phase;
use clinch_base::event::Listener;
use clinch_base::files::relative;
use clinch_base::protocol::Request;
use clinch_base::protocol::coverage::Scope;
use clinch_base::{Error, ErrorKind, Event};
use clinch_host::{Debugging, Host, HostConfig, WorkerProcess};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use self::coverage::Coverage;
use self::harness::{Counted, Harness};
use self::messages::{Finished, Message};
use self::project::Project;
use crate::isolation::Isolation;

/// How much is kept of what is printed and logged during one test.
const MAX_OUTPUT_LINES: usize = 200;

pub struct Runner<'a> {
    pub isolation: &'a Isolation,
    /// A test runs if its full name has any of them in it.
    pub filters: &'a [String],
    /// Whether a test that is marked `only` fails, and hides no other.
    pub refuses_only: bool,
    pub updates_snapshots: bool,
    pub measures_coverage: bool,
    /// A file is stopped if no test in it starts or finishes for this long.
    pub timeout: Duration,
    /// Applies to plugins, and not to test files.
    pub debugging: Option<Debugging>,
    /// Hears everything as it happens.
    pub listener: Listener,
}

pub struct FileReport {
    /// The user's own file, even if a copy of it was run.
    pub file: PathBuf,
    pub tests: Vec<Test>,
    /// This is empty unless it was measured.
    pub coverage: Coverage,
    pub time: Duration,
}

#[derive(Default)]
pub struct Test {
    /// Its name after those of its suites. It is empty for a failure outside any test.
    pub name: String,
    pub line: Option<usize>,
    pub time: Duration,
    /// Why it was skipped, which may be empty.
    pub skipped: Option<String>,
    pub failures: Vec<Error>,
    /// What was printed, logged and refused meanwhile.
    pub output: Vec<Event>,
}

impl Runner<'_> {
    pub async fn run(&self, project: &Project, file: &Path) -> FileReport {
        let (start, output) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
        let mut progress = Progress {
            project,
            output,
            counted: Counted::default(),
            running: Vec::new(),
            tests: Vec::new(),
        };
        if let Err(error) = self.drive(file, &mut progress).await {
            let name = progress.running.pop().unwrap_or_default();
            progress.fail(name, error);
        }
        if progress.tests.is_empty() && self.filters.is_empty() {
            let error = Error::new(
                ErrorKind::NotFound,
                "it declares no test; import `test` from node:test",
            );
            progress.fail(String::new(), error);
        }
        // The last of a process's output comes after its last message.
        if let Some(last) = progress.tests.last_mut() {
            last.output.append(&mut progress.output.lock().unwrap());
        }
        FileReport {
            coverage: progress.coverage(),
            file: project.original.join(relative(&project.folder, file)),
            tests: progress.tests,
            time: start.elapsed(),
        }
    }

    async fn drive(&self, file: &Path, progress: &mut Progress<'_>) -> Result<(), Error> {
        let (project, output, outer) = (
            progress.project,
            progress.output.clone(),
            self.listener.clone(),
        );
        let listener: Listener = Arc::new(move |event| {
            outer(event.clone());
            let mut output = output.lock().unwrap();
            if output.len() < MAX_OUTPUT_LINES {
                output.push(event);
            }
        });
        let (mut check, _scratch) = self.isolation.check(project.owner(), "test-")?;
        // Cached bytecode has no counters in it.
        check.cache_for = (!self.measures_coverage).then(|| check.owner.path.clone());
        let config = HostConfig {
            listener,
            ..self.isolation.config(&project.folder, None)
        };
        let own = HostConfig {
            session_id: Some("test".to_owned()),
            ..config.clone()
        };
        let worker = Host::new(own, check.clone())
            .await?
            .spawn_worker(file)
            .await?;
        let config = HostConfig {
            debugging: self.debugging.clone(),
            ..config
        };
        let counted = self.measures_coverage.then(|| progress.counted.clone());
        let harness = Harness::new(project, file, check, config, counted);
        // A test may import the plugin's modules itself, and what it runs of them counts too.
        let scope = self.measures_coverage.then(|| Scope {
            files: (project.subject_in_place(file, &[])).map_or(Vec::new(), |it| it.sources()),
            root: None,
        });
        let outcome = self.converse(&worker, &harness, scope, progress).await;
        worker.kill("its work was done").await;
        outcome.map_err(|error| {
            let rest = "the rest of its file did not run";
            let cause = match error.kind() {
                ErrorKind::TimedOut => format!(
                    "it was stopped after {} s, and {rest}",
                    self.timeout.as_secs_f64()
                ),
                _ => format!("{}, and {rest}", error.details().cause),
            };
            Error::new(error.kind(), cause)
        })
    }

    async fn converse(
        &self,
        worker: &WorkerProcess,
        harness: &Harness<'_>,
        coverage: Option<Scope>,
        progress: &mut Progress<'_>,
    ) -> Result<(), Error> {
        let start = Request::StartTests {
            entry: &worker.entry,
            filters: self.filters,
            refuses_only: self.refuses_only,
            updates_snapshots: self.updates_snapshots,
            coverage: coverage.as_ref(),
        };
        worker
            .call::<()>(
                Phase::Idle,
                start,
                self.timeout.max(Duration::from_secs(30)),
            )
            .await?;
        let (mut answering, mut since) = (FuturesUnordered::new(), Instant::now());
        loop {
            // Harness requests do not restart the timeout, or a polling test could run for ever.
            let limit = self.timeout.saturating_sub(since.elapsed());
            if limit.is_zero() {
                return Err(Error::new(ErrorKind::TimedOut, ""));
            }
            let mut next = pin!(worker.call(Phase::Idle, Request::NextMessage, limit));
            let message = loop {
                tokio::select! {
                    message = &mut next => break message?,
                    Some(()) = answering.next() => {}
                }
            };
            match message {
                Message::Question { question, request } => {
                    answering.push(async move {
                        let answer = &harness.answer(request).await;
                        // If the file's process has died, the wait for its next message says so.
                        let _ = worker
                            .call::<()>(
                                Phase::Idle,
                                Request::Answer { question, answer },
                                self.timeout,
                            )
                            .await;
                    });
                    continue;
                }
                Message::Started { path } => progress.running.push(path.join(" > ")),
                Message::Finished(test) => progress.finish(test),
                Message::Snapshot { file, text } if self.updates_snapshots => {
                    if let Err(error) = snapshots::save(progress.project, &file, &text) {
                        progress.fail(String::new(), error);
                    }
                }
                Message::Snapshot { .. } => {}
                Message::Coverage { files } => progress.counted.lock().unwrap().extend(files),
                Message::Done => return Ok(()),
            }
            since = Instant::now();
        }
    }
}

struct Progress<'a> {
    project: &'a Project,
    output: Arc<Mutex<Vec<Event>>>,
    counted: Counted,
    /// The tests that have started. The last is the one to blame if the process dies.
    running: Vec<String>,
    tests: Vec<Test>,
}

impl Progress<'_> {
    fn finish(&mut self, test: Finished) {
        let name = test.path.join(" > ");
        self.running.retain(|other| *other != name);
        let project = self.project;
        let failures = test.failures.into_iter().map(|mut failure| {
            failure.location = failure.location.or(test.location.clone());
            if let Some(place) = &mut failure.location
                && let Some(original) = project.original_of(&place.file)
            {
                place.file = original;
            }
            for text in [&mut failure.message]
                .into_iter()
                .chain(&mut failure.causes)
                .chain(&mut failure.stack)
            {
                let original = project.original.to_string_lossy();
                for copy in project.copies() {
                    *text = text.replace(&*copy.to_string_lossy(), &original);
                }
            }
            Error::from_failure(
                ErrorKind::Threw,
                failure.message.trim_end().to_owned(),
                &failure,
            )
        });
        let time = Duration::try_from_secs_f64(test.milliseconds / 1000.0).unwrap_or_default();
        self.tests.push(Test {
            name,
            line: test.location.as_ref().map(|place| place.line),
            time,
            skipped: test.skipped,
            failures: failures.collect(),
            output: self.take_output(),
        });
    }

    /// Records a failure that the file's process has not reported itself.
    fn fail(&mut self, name: String, error: Error) {
        self.tests.push(Test {
            name,
            failures: vec![error],
            output: self.take_output(),
            ..Default::default()
        });
    }

    fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        for counted in take(&mut *self.counted.lock().unwrap()) {
            let file = self.project.original_of(&counted.file);
            if let Some(file) = file.filter(|file| !project::is_test(file)) {
                coverage.add(file, counted.counts);
            }
        }
        coverage
    }

    fn take_output(&self) -> Vec<Event> {
        take(&mut self.output.lock().unwrap())
    }
}
