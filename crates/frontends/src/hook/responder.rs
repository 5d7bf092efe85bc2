//! Answers the events of one agent session.

use std::sync::{Mutex, MutexGuard};

use clinch_base::Error;
use clinch_base::json::Text;
use clinch_base::protocol::Hook;
use clinch_session::Session;
use serde_json::{Value, json};

use super::agent::Moment;
use super::backlog::Backlog;
use super::recording::record_verdict;
use super::reply::Verdict;
use super::run::Run;
use super::twins::Twins;
use super::{Event, Reply};

/// Holds what must last between events. Answers may overlap.
pub struct Responder {
    state: Mutex<State>,
    twins: Twins,
    has_own_guards: bool,
}

#[derive(Default)]
pub(super) struct State {
    pub run: Run,
    pub backlog: Backlog,
    /// As the model was last given them.
    rules: Vec<String>,
}

/// One event on its way through the plugins.
pub(super) struct Answer<'a> {
    pub session: &'a Session,
    pub event: &'a Event,
    pub has_own_guards: bool,
    state: &'a Mutex<State>,
}

impl Responder {
    /// `has_own_guards` says that the session may have guards which a plain `clinch serve` lacks.
    pub fn new(has_own_guards: bool) -> Self {
        Self {
            state: Mutex::default(),
            twins: Twins::default(),
            has_own_guards,
        }
    }

    /// `sender` tells apart the hooks that the agent has for one event.
    pub async fn answer(&self, session: &Session, event: &Event, sender: &str) -> Reply {
        let verdict = self.twins.once(event, sender, self.decide(session, event));
        Reply::new(event, verdict.await)
    }

    async fn decide(&self, session: &Session, event: &Event) -> Verdict {
        let answer = Answer {
            session,
            event,
            has_own_guards: self.has_own_guards,
            state: &self.state,
        };
        let verdict = answer.verdict().await;
        record_verdict(session, event, &verdict);
        verdict.unwrap_or_else(|error| self.failure(event, &error))
    }

    /// For an event that was given up before it was answered. If that stops the run, the run's later
    /// events say so too, since an agent does not take a stop from every event.
    pub fn note_failure(&self, event: &Event, error: &Error) {
        self.failure(event, error);
    }

    fn failure(&self, event: &Event, error: &Error) -> Verdict {
        let verdict = Verdict::failure(event, error);
        if let Some(reason) = &verdict.stop {
            self.state.lock().unwrap().run.halt(event, reason);
        }
        verdict
    }
}

impl Answer<'_> {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn verdict(&self) -> Result<Verdict, Error> {
        let mut verdict = match self.event.moment {
            Some(Moment::SessionStart) => self.start_session().await?,
            Some(Moment::Prompt) => self.start_run().await?,
            Some(Moment::BeforeTool) => self.before_tool().await?,
            Some(Moment::AfterTool | Moment::ToolFailed) => self.after_tool().await?,
            Some(Moment::TurnEnd) => Verdict {
                stop: self.state().run.why_halted(self.event),
                ..Verdict::default()
            },
            Some(Moment::RunEnd) => self.end_run().await?,
            Some(Moment::SessionEnd) => self.abandon_run().await?,
            None => Verdict::default(),
        };
        let mut state = self.state();
        if let Some(reason) = &verdict.stop {
            state.run.halt(self.event, reason);
        }
        match &mut verdict.denial {
            Some(_) if self.event.moment == Some(Moment::Prompt) => {}
            // Not every agent takes a context beside a denial.
            Some(reason) => {
                let context = state.backlog.take(self.event.agent);
                reason.extend(context.map(|context| format!("\n\n{context}")));
            }
            None => verdict.context = state.backlog.take_for(self.event),
        }
        Ok(verdict)
    }

    /// An agent also sends this when it has cleared or compacted the conversation.
    async fn start_session(&self) -> Result<Verdict, Error> {
        self.state().rules.clear();
        self.give_rules().await?;
        let failures = self.session.failures().iter();
        let failures: Vec<_> = failures.map(notice).collect();
        Ok(Verdict {
            notice: Some(failures.join("\n")).filter(|notice| !notice.is_empty()),
            ..Verdict::default()
        })
    }

    /// Cline resolves the rules for each run. Here the model keeps those that it has been given.
    async fn give_rules(&self) -> Result<(), Error> {
        let rules = self.session.rules().await;
        let state = &mut *self.state();
        for rule in rules.iter().filter(|rule| !state.rules.contains(rule)) {
            state.backlog.add(rule)?;
        }
        state.rules = rules;
        Ok(())
    }

    async fn start_run(&self) -> Result<Verdict, Error> {
        self.abandon_run().await?;
        let body = self.event.body()?;
        let snapshot = {
            let run = &mut self.state().run;
            run.begin(self.event, body["prompt"].as_str().unwrap_or_default());
            run.snapshot(self.session, &[])
        };
        let payload = json!({ "snapshot": snapshot });
        let result = self
            .session
            .run_hook(Hook::BeforeRun, payload.clone())
            .await?;
        if Text::of(&result["stop"]).view().is_truthy() {
            let reason = result["reason"]
                .as_str()
                .unwrap_or("A hook stopped the run");
            self.state().run.halt(self.event, reason);
            self.abandon_run().await?;
            return Ok(Verdict::deny(reason.to_owned()));
        }
        self.raise("run-started", || payload);
        self.give_rules().await?;
        self.add_context([result["appendContext"].clone()])?;
        Ok(Verdict::default())
    }

    async fn end_run(&self) -> Result<Verdict, Error> {
        let body = self.event.body()?;
        let status = match body["status"].as_str() {
            Some("aborted") => "aborted",
            Some("error") => "failed",
            _ => "completed",
        };
        let answer = body["last_assistant_message"].as_str();
        let answer = answer.or(body["prompt_response"].as_str());
        self.conclude_run(status, answer.unwrap_or_default()).await
    }

    /// An agent has no event for the end of a run that was interrupted or stopped.
    async fn abandon_run(&self) -> Result<Verdict, Error> {
        let is_open = self.state().run.is_open();
        match is_open {
            true => self.conclude_run("aborted", "").await,
            false => Ok(Verdict::default()),
        }
    }

    async fn conclude_run(&self, status: &str, answer: &str) -> Result<Verdict, Error> {
        let mut payload = self.state().run.end(self.session, status, answer);
        self.session
            .run_hook(Hook::AfterRun, payload.clone())
            .await?;
        if status == "failed" {
            payload["error"] = json!({ "name": "Error", "message": "the agent's run failed" });
            self.raise("run-failed", || payload);
        } else {
            self.raise("run-finished", || payload);
        }
        Ok(Verdict::default())
    }

    pub fn add_context(&self, texts: impl IntoIterator<Item = Value>) -> Result<(), Error> {
        let (texts, backlog) = (Vec::from_iter(texts), &mut self.state().backlog);
        (texts.iter().filter_map(Value::as_str)).try_for_each(|text| backlog.add(text))
    }

    pub fn raise(&self, kind: &str, fields: impl FnOnce() -> Value) {
        if self.session.has_hook(Hook::OnEvent) {
            let mut event = fields();
            event["type"] = kind.into();
            self.session.raise_event(event.into(), None);
        }
    }
}

fn notice(failure: &Error) -> String {
    match failure.help() {
        Some(help) => format!("clinch: {failure}; {help}"),
        None => format!("clinch: {failure}"),
    }
}
