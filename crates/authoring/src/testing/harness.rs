//! The sessions that one test file starts through `clinch:test`.
//!
//! A test is as much a stranger's code as its plugin is, so nothing that it asks for gives a
//! plugin more than the test has.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::event::Listener;
use clinch_base::files::At;
use clinch_base::json::Text;
use clinch_base::protocol::coverage::FileCoverage;
use clinch_base::protocol::{self, Hook};
use clinch_base::{Error, ErrorKind};
use clinch_frontends::agent::Inbox;
use clinch_host::{Check, HostConfig};
use clinch_session::{Session, SessionConfig, ToolSource};
use clinch_store::permissions::Seconds;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::heard::{Heard, Note, fails_in_cline};
use super::messages::{Operation, Request, Rules, Start};
use super::misuse::misuse;
use super::project::Project;
use super::{agent, dry_run};

/// How many sessions one test file may have open.
const MAX_SESSIONS: usize = 32;
const CLINE_HOOK_LIMIT: Duration = Duration::from_secs(3);

/// What the processes of one test file have counted.
pub type Counted = Arc<Mutex<Vec<FileCoverage>>>;

pub struct Harness<'a> {
    project: &'a Project,
    file: &'a Path,
    /// Its scratch folder holds the workspaces.
    check: Check,
    config: HostConfig,
    /// This is `None` unless coverage is wanted.
    counted: Option<Counted>,
    slots: RefCell<Vec<Slot>>,
    /// Enforces `MAX_SESSIONS`. A session takes a permit before it starts, since many may be
    /// starting at once.
    session_permits: Arc<Semaphore>,
}

#[derive(Clone, Default)]
struct Slot {
    session: Option<Rc<Session>>,
    permit: Option<Rc<OwnedSemaphorePermit>>,
    rules: Rules,
    heard: Arc<Mutex<Heard>>,
    inbox: Arc<Inbox>,
    /// Lets one agent run at a time, since each is one more process.
    turn: Rc<tokio::sync::Mutex<()>>,
}

impl<'a> Harness<'a> {
    pub fn new(
        project: &'a Project,
        file: &'a Path,
        check: Check,
        config: HostConfig,
        counted: Option<Counted>,
    ) -> Self {
        Self {
            project,
            file,
            check,
            config,
            counted,
            slots: RefCell::default(),
            session_permits: Arc::new(Semaphore::new(MAX_SESSIONS)),
        }
    }

    /// Gives `{value}` or `{error}`.
    pub async fn answer(&self, request: Value) -> Value {
        let outcome = async {
            let Request { session, operation } =
                serde_json::from_value(request).map_err(|error| {
                    misuse(format!("the harness was given a wrong argument: {error}"))
                })?;
            if matches!(operation, Operation::Open) {
                return self.open();
            }
            let heard = self.slot(session)?.heard;
            let value = self.perform(session, operation).await;
            let fault = heard.lock().unwrap().fault.take();
            fault.map_or(value, Err)
        };
        match outcome.await {
            Ok(value) => json!({ "value": value }),
            Err(error) => json!({ "error": self.describe(&error) }),
        }
    }

    /// The `CallError` of `runtime-js/types/clinch.d.ts`.
    fn describe(&self, error: &Error) -> Value {
        let kind = match error.kind() {
            ErrorKind::Threw => "threw",
            ErrorKind::Refused => "refused",
            ErrorKind::NeedsApproval => "needsApproval",
            ErrorKind::InvalidInput => "invalidInput",
            ErrorKind::NotFound => "notFound",
            ErrorKind::TimedOut => "timedOut",
            ErrorKind::Crashed => "crashed",
            ErrorKind::Protocol => "failsInCline",
            _ => "other",
        };
        let place = error.details().location.as_ref();
        let place = place.map(|at| format!("{}:{}:{}", at.file.display(), at.line, at.column));
        let (message, cause) = match error.kind() {
            ErrorKind::Protocol => (
                format!("{error}; {}", error.help().unwrap_or_default()),
                place.map(|place| format!("the code at {place}")),
            ),
            _ => (
                error.message(),
                place.map(|place| format!("thrown at {place}")),
            ),
        };
        let shipment = self.project.shipment.as_ref();
        let omission = shipment.and_then(|shipment| shipment.explain(error));
        let cause = [omission, cause].into_iter().flatten();
        let cause = cause.reduce(|omission, place| format!("{omission}; {place}"));
        json!({ "message": message, "kind": kind, "cause": cause })
    }

    fn slot(&self, id: usize) -> Result<Slot, Error> {
        self.slots
            .borrow()
            .get(id)
            .cloned()
            .ok_or_else(|| misuse("there is no such session"))
    }

    fn workspace(&self, id: usize) -> PathBuf {
        self.check.scratch.join(format!("workspace-{id}"))
    }

    fn open(&self) -> Result<Value, Error> {
        let mut slots = self.slots.borrow_mut();
        let (id, workspace) = (slots.len(), self.workspace(slots.len()));
        fs::create_dir(&workspace).at(&workspace)?;
        slots.push(Slot::default());
        Ok(json!({ "session": id, "workspace": workspace.to_string_lossy() }))
    }

    async fn perform(&self, id: usize, operation: Operation) -> Result<Value, Error> {
        let closed =
            "the session has been closed; load the plugin in the test, or in a `before` hook";
        let session = || self.slot(id)?.session.ok_or_else(|| misuse(closed));
        Ok(match operation {
            Operation::Open => self.open()?,
            Operation::Start(start) => self.start(id, start).await?,
            Operation::CallTool {
                name,
                input,
                validate,
            } => {
                let input = Text::try_of(&input).map_err(|error| misuse(error.to_string()))?;
                if validate && self.slot(id)?.rules == Rules::Cline {
                    check_input(&*session()?, &name, &input).await?;
                }
                session()?.call_tool(&name, input).await?.to_value()
            }
            Operation::RunCommand { name, input } => {
                json!(session()?.run_command(&name, &input).await?)
            }
            Operation::PassToolCall(request) => dry_run::pass(&*session()?, request).await?,
            Operation::RunHook { name, mut payload } => {
                let unknown = || {
                    Error::not_found(
                        format!("there is no hook {name:?}"),
                        &name,
                        Hook::ALL.map(Hook::name).into_iter(),
                    )
                };
                let (hook, session) = (Hook::named(&name).ok_or_else(unknown)?, session()?);
                payload
                    .entry("snapshot")
                    .or_insert_with(|| session.snapshot(&[]));
                session.run_hook(hook, payload.into()).await?
            }
            Operation::BuildMessages { messages } => {
                session()?.build_messages(messages).await.into()
            }
            Operation::Rules => session()?.rules().await.into(),
            Operation::Run(request) => {
                let Slot { inbox, turn, .. } = self.slot(id)?;
                let _turn = turn.lock().await;
                agent::run(&*session()?, &inbox, request).await?
            }
            Operation::IsWaiting => {
                let answers = ask_each(&*session()?, protocol::Request::IsWaiting).await?;
                answers.contains(&Value::Bool(true)).into()
            }
            Operation::Tick { milliseconds } => {
                ask_each(&*session()?, protocol::Request::Tick { milliseconds }).await?;
                Value::Null
            }
            Operation::Heard => json!(*self.slot(id)?.heard.lock().unwrap()),
            Operation::Close => {
                let session = {
                    let slot = &mut self.slots.borrow_mut()[id];
                    slot.permit = None;
                    slot.session.take()
                };
                // One that a call still holds is killed when that ends.
                if let Some(session) = session.and_then(Rc::into_inner) {
                    session.close().await;
                }
                Value::Null
            }
        })
    }

    fn configure(&self, id: usize, start: Start) -> Result<SessionConfig, Error> {
        let subject = self.project.subject(self.file, &start.plugins)?;
        let (is_cline, is_timed) = (start.host == Rules::Cline, self.config.debugging.is_none());
        let mut host = HostConfig {
            workspace: self.workspace(id),
            plugins: subject.entries.clone(),
            provider: start.provider,
            model: start.model,
            listener: self.listener(id)?,
            ..self.config.clone()
        };
        host.limits.hook_timeout = (is_cline && is_timed).then_some(Seconds(CLINE_HOOK_LIMIT));
        if let Some(fault) = self.project.fault_in_cline.as_ref().filter(|_| is_cline) {
            return Err(fault.clone());
        }
        // These are the `RigOptions` of `runtime-js/host/testing/rig`, which the plugin never sees.
        let rig = json!({
            "isCline": is_cline,
            "isTimed": is_timed,
            "mocks": start.mocks,
            "clock": start.clock,
            "coverage": self.counted.as_ref().map(|_| subject.coverage()),
        });
        host.context.insert("rig".to_owned(), rig);
        let check = Check {
            variables: start.env,
            cache_for: (self.check.cache_for.as_ref()).map(|_| subject.owner.path.clone()),
            owner: subject.owner,
            ..self.check.clone()
        };
        Ok(SessionConfig {
            purpose: check.into(),
            validates_input: !is_cline,
            ..SessionConfig::new(host)
        })
    }

    fn listener(&self, id: usize) -> Result<Listener, Error> {
        let Slot { heard, inbox, .. } = self.slot(id)?;
        let (outer, counted) = (self.config.listener.clone(), self.counted.clone());
        Ok(inbox.listening(Arc::new(move |event| {
            let mut heard = heard.lock().unwrap();
            let Some((note, plugin)) = Note::of(&event) else {
                heard.add(&event);
                return outer(event);
            };
            match note {
                Note::Fault {
                    message,
                    help,
                    location,
                } => heard.fail(plugin, fails_in_cline(message, help, location)),
                Note::HookResult { hook, result } => {
                    heard.judge_hook_result(plugin, &hook, &result)
                }
                Note::Coverage { files } => {
                    if let Some(counted) = &counted {
                        counted.lock().unwrap().extend(files);
                    }
                }
            }
        })))
    }

    async fn start(&self, id: usize, start: Start) -> Result<Value, Error> {
        let permit = self
            .session_permits
            .clone()
            .try_acquire_owned()
            .map_err(|_| {
                misuse(format!(
                    "a test file can have {MAX_SESSIONS} sessions at a time; close some"
                ))
            })?;
        self.slots.borrow_mut()[id].rules = start.host;
        let session = Session::start(self.configure(id, start)?).await?;
        if let Some(failure) = session.failures().first() {
            return Err(failure.clone());
        }
        if let ([], [(_, manifest), ..]) = (session.plugins(), session.not_targeted()) {
            return Err(misuse(format!(
                "plugin {:?} is for certain providers or models; give `loadPlugin` a `provider` or a `model`",
                manifest.name
            )));
        }
        let tools = session
            .tools()
            .into_iter()
            .map(|tool| tool.definition().clone())
            .collect();
        let slot = &mut self.slots.borrow_mut()[id];
        slot.session = Some(Rc::new(session));
        slot.permit = Some(Rc::new(permit));
        Ok(tools)
    }
}

/// Cline checks no input, and gives a tool just what it was sent. This holds the test to the schema.
async fn check_input(session: &Session, name: &str, input: &Text) -> Result<(), Error> {
    let tool = session.find_tool(name).await?;
    let ToolSource::Plugin(worker) = tool.source() else {
        return Ok(());
    };
    let (phase, request) = (
        Phase::Tool(name.to_owned()),
        protocol::Request::CheckInput { name, input },
    );
    let issues: Option<String> = match tool.issues(input) {
        None => worker.call(phase.clone(), request).await?,
        found => found,
    };
    issues.map_or(Ok(()), |issues| {
        let error = Error::new(ErrorKind::InvalidInput, format!("invalid input: {issues}"));
        Err(error.with_origin(worker.origin(phase)))
    })
}

async fn ask_each(session: &Session, request: protocol::Request<'_>) -> Result<Vec<Value>, Error> {
    let plugins = session.plugins().iter();
    try_join_all(plugins.map(|plugin| plugin.worker.call(Phase::Idle, request))).await
}
