//! One pass over a plugin's handlers, in the order of a session. It starts the plugin again when a
//! call has cost it its process.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use clinch_base::error::Phase;
use clinch_base::protocol::facts::Rest;
use clinch_base::protocol::trial::{Handler, Observation, Outcome, Trial};
use clinch_base::protocol::{Hook, Location, Reason, Request};
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::{Access, Permission};
use serde_json::Value;

use super::{Subject, inputs, payloads};
use crate::validate::load_failure::bun_api;
use crate::validate::rig::Rig;
use crate::validate::{Code, Diagnostic};

pub const HOOK_LIMIT: Duration = Duration::from_secs(3);
/// Cline's limit for a tool with no `timeoutMs`, and for a command, a rule or a builder.
pub const CALL_LIMIT: Duration = Duration::from_secs(60);
/// No call is waited for longer, whatever Cline would allow it.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// What one handler's calls may cost. They are counted and not timed, so that each run makes the same.
const BUDGET: usize = 600;
const PROGRAM_COST: usize = 20;
/// These end the calls of a slow handler, and of a slow plugin.
const HANDLER_TIME: Duration = Duration::from_secs(4);
const TOTAL_TIME: Duration = Duration::from_secs(120);

/// How long a plugin that is not idle is watched for late work, and one that has registered less
/// than it declares.
const REST: Duration = Duration::from_millis(100);
const LONG_REST: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Results {
    pub found: Vec<Diagnostic>,
    /// Failures that a missing variable may be the cause of.
    pub doubtful: Vec<Diagnostic>,
    /// The handlers that have returned at least once.
    pub working: BTreeSet<String>,
    pub accesses: Vec<Access>,
}

/// A handler, and how it is spoken of.
pub struct Target {
    pub handler: Handler,
    /// Such as `the tool "search"`.
    pub label: String,
    pub place: Location,
    /// Cline's limit.
    pub limit: Duration,
}

/// Why a call gave no observation.
pub enum Miss {
    /// The call crashed the process or ran out of time.
    Lost(Error),
    /// It was not made, or nothing can be told from it.
    Unjudged,
}

pub struct Run<'a> {
    pub subject: &'a Subject<'a>,
    pub results: Results,
    pub rig: Rig,
    /// A call of each of the plugin's tools that returned: its input and its output.
    pub samples: BTreeMap<String, (Value, Value)>,
    /// Whether the plugin was refused something as it started, and so may lack a part of its state.
    pub is_impaired: bool,
    state: State,
    /// Hooks that lose the process, and are not fired to prepare for others.
    broken: Vec<Handler>,
    budget: usize,
    start: Instant,
    handler_start: Instant,
}

#[derive(PartialEq)]
enum State {
    Dead,
    /// It is set up, and has been told of no run.
    Fresh,
    InRun,
    /// It cannot be started again.
    Gone,
}

impl<'a> Run<'a> {
    pub async fn all(subject: &'a Subject<'a>, rig: Rig) -> Results {
        for (name, text) in inputs::FILES {
            // The plugin has had the folder, and may have left a link under that name.
            let file = File::create_new(rig.workspace.join(name));
            let _ = file.and_then(|mut file| file.write_all(text.as_bytes()));
        }
        let mut run = Self {
            subject,
            results: Results::default(),
            rig,
            samples: BTreeMap::new(),
            is_impaired: false,
            state: State::Fresh,
            broken: Vec::new(),
            budget: 0,
            start: Instant::now(),
            handler_start: Instant::now(),
        };
        run.is_impaired = run.was_ever_refused();
        for hook in [
            Hook::BeforeRun,
            Hook::BeforeModel,
            Hook::AfterModel,
            Hook::OnEvent,
        ] {
            run.fire_hook(hook).await;
        }
        run.call_handlers().await;
        run.call_tools().await;
        run.fire_tool_hook(Hook::BeforeTool).await;
        run.fire_tool_hook(Hook::AfterTool).await;
        run.fire_hook(Hook::AfterRun).await;
        run.rest().await;
        run.rig.stop().await;

        let Self {
            mut results, rig, ..
        } = run;
        for found in results.found.iter_mut().chain(&mut results.doubtful) {
            found.message = rig.neutral(&found.message);
            found.is_after_load = true;
        }
        results.accesses = rig.accesses();
        results
    }

    /// Gives the next handler its share.
    pub fn begin(&mut self) {
        (self.budget, self.handler_start) = (BUDGET, Instant::now());
    }

    /// Makes no more calls of the current handler.
    pub fn give_up(&mut self) {
        self.budget = 0;
    }

    pub fn has_hook(&self, hook: Hook) -> bool {
        let kind = self.subject.plugin.hooks.get(hook.name());
        kind.is_some_and(|kind| kind == "function")
    }

    pub async fn call(
        &mut self,
        target: &Target,
        argument: Value,
        context: Option<Value>,
    ) -> Result<Observation, Miss> {
        let is_late =
            self.handler_start.elapsed() > HANDLER_TIME || self.start.elapsed() > TOTAL_TIME;
        if self.budget == 0 || is_late || !self.prepare(target.handler).await {
            return Err(Miss::Unjudged);
        }
        let trial = Trial {
            handler: target.handler,
            argument,
            context,
        };
        let seen = self.send(&trial, target.limit.min(PATIENCE)).await?;
        let cost = if seen.ran_program { PROGRAM_COST } else { 1 };
        self.budget = self.budget.saturating_sub(cost);
        match seen.outcome {
            Outcome::Abandoned => self.give_up(),
            Outcome::Threw { ref failure, .. } => {
                if matches!(failure.diagnosis.reason, Some(Reason::BunApi)) {
                    let place = failure.location.as_ref().unwrap_or(&target.place);
                    self.add(bun_api(place.clone()));
                }
            }
            _ => _ = self.results.working.insert(target.label.clone()),
        }
        Ok(seen)
    }

    /// Fires a hook that Cline would have fired by now, since the next may rely on what it noted.
    pub async fn lead_in(&mut self, hook: Hook, argument: Value) {
        let handler = Handler::Hook(hook.name());
        if self.has_hook(hook) && !self.broken.contains(&handler) && self.state == State::InRun {
            let trial = Trial {
                handler,
                argument,
                context: None,
            };
            let seen = self.send(&trial, HOOK_LIMIT).await;
            self.is_impaired |= seen.as_ref().is_ok_and(|seen| seen.was_refused);
            if seen.is_ok_and(|seen| matches!(seen.outcome, Outcome::Abandoned)) {
                self.broken.push(handler);
            }
        }
    }

    /// The next call begins another run.
    pub fn end_run(&mut self) {
        if self.state == State::InRun {
            self.state = State::Fresh;
        }
    }

    /// Brings the plugin to where Cline would call the handler. Returns whether that can be done.
    pub async fn prepare(&mut self, handler: Handler) -> bool {
        while self.state != State::InRun {
            match self.state {
                State::Gone => return false,
                State::Dead if self.rig.restart().await.is_err() => self.state = State::Gone,
                _ => {
                    self.state = State::InRun;
                    let before = payloads::start_of_run().into_iter();
                    let before =
                        before.take_while(|(hook, _)| Handler::Hook(hook.name()) != handler);
                    for (hook, payload) in Vec::from_iter(before) {
                        self.lead_in(hook, payload).await;
                    }
                }
            }
        }
        true
    }

    async fn send(&mut self, trial: &Trial, limit: Duration) -> Result<Observation, Miss> {
        let request = Request::Exercise(trial);
        match self.rig.worker.call(Phase::Idle, request, limit).await {
            Ok(seen) => Ok(seen),
            Err(error) if matches!(error.kind(), ErrorKind::Crashed | ErrorKind::TimedOut) => {
                self.state = State::Dead;
                self.broken.push(trial.handler);
                Err(Miss::Lost(error))
            }
            Err(_) => Err(Miss::Unjudged),
        }
    }

    /// Waits for what the plugin has left running.
    async fn rest(&mut self) {
        if self.start.elapsed() > TOTAL_TIME {
            let message = format!("not all of it was called in {} s", TOTAL_TIME.as_secs());
            let help = "have its handlers answer sooner, or add --no-exercise";
            self.report(
                Code::NotChecked,
                self.subject.survey.export(),
                message,
                help,
            );
        }
        if matches!(self.state, State::Dead | State::Gone) {
            return;
        }
        let limit = if self.may_register_late() {
            LONG_REST
        } else {
            REST
        };
        let limit_ms = limit.as_millis() as u64;
        let request = Request::ExamineRest { limit_ms };
        match (self.rig.worker.call::<Rest>(Phase::Idle, request, PATIENCE)).await {
            Ok(rest) => self.judge_rest(&rest),
            Err(error) if error.kind() == ErrorKind::Crashed => {
                let place = self.subject.survey.export();
                self.judge_crash("work that the plugin left running", &place, &error, "");
            }
            Err(_) => {}
        }
    }

    /// Reports a part of the argument that is taken for a string, and is none.
    pub fn judge_texts(&mut self, target: &Target, seen: &Observation) {
        for read in &seen.taken_for_text {
            let Some(place) = &read.location else {
                continue;
            };
            let message = format!(
                "{} takes `{}` for a string, and it is not one",
                target.label, read.path
            );
            let help = "take the strings out of it first; a message's `content` is a list of parts";
            self.report(Code::AbsentField, place.clone(), message, help);
        }
    }

    /// The line that gave a call's result, as far as that can be told.
    pub fn return_of(&self, target: &Target, seen: &Observation) -> Location {
        let result = match &seen.outcome {
            Outcome::Returned { value, .. } => value.as_ref(),
            Outcome::Undefined => Some(&Value::Null),
            _ => None,
        };
        self.subject.survey.return_of(&target.place, result)
    }

    /// Whether it has been kept from a file, a host or a program.
    pub fn was_ever_refused(&self) -> bool {
        let is_refusal =
            |it: &Access| it.verdict.is_refusal() && !matches!(it.permission, Permission::Env(_));
        self.rig.accesses().iter().any(is_refusal)
    }

    pub fn report(
        &mut self,
        code: Code,
        place: Location,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.add(Diagnostic::new(code, place, message, help));
    }

    /// Many calls show the same fault, so the first of a code on each line is kept.
    pub fn add(&mut self, found: Diagnostic) {
        if !self.has(&found) {
            self.results.found.push(found);
        }
    }

    pub fn add_doubtful(&mut self, found: Diagnostic) {
        if !self.has(&found) {
            self.results.doubtful.push(found);
        }
    }

    fn has(&self, found: &Diagnostic) -> bool {
        let mut all = self.results.found.iter().chain(&self.results.doubtful);
        all.any(|other| other.repeats(found))
    }
}
