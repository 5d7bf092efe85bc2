//! The commands that a resident is working for. What plugins print and are refused is not tied to a
//! call, so each of them hears it.

use std::collections::HashSet;
use std::mem::take;
use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use clinch_base::{Error, Event};
use clinch_frontends::resident::Console;
use clinch_host::ObservedAccess;
use clinch_mcp::client::{Abilities, Inquiry, Refusal, Respondent};
use clinch_session::{Approval, Decision, Session, User};
use serde_json::Value;

use crate::approval::AtTerminal;
use crate::output::{remote, report};

/// How many warnings wait for the next command, and how many refusals are remembered.
const MAX_KEPT: usize = 200;

#[derive(Default)]
pub struct Audience(Mutex<State>);

#[derive(Default)]
struct State {
    members: Vec<Weak<Member>>,
    unheard: Vec<Event>,
    refusals: Vec<ObservedAccess>,
}

/// One command. It leaves the audience when it is dropped.
pub struct Member {
    console: Arc<Console>,
    is_verbose: bool,
    warnings: Mutex<HashSet<String>>,
    refusals: Mutex<Vec<ObservedAccess>>,
}

/// The user at a command's terminal. An MCP server asks from a task of its own.
pub struct RemoteUser(pub Arc<Console>, pub AtTerminal);

impl Audience {
    pub fn join(&self, console: Arc<Console>, is_verbose: bool) -> Arc<Member> {
        let member = Arc::new(Member {
            console,
            is_verbose,
            warnings: Mutex::default(),
            refusals: Mutex::default(),
        });
        let mut state = self.0.lock().unwrap();
        state.members.retain(|it| it.strong_count() > 0);
        state.members.push(Arc::downgrade(&member));
        take(&mut state.unheard)
            .iter()
            .for_each(|it| member.hear(it));
        member
    }

    pub fn hear(&self, event: Event) {
        let mut state = self.0.lock().unwrap();
        let heard = state.present().inspect(|it| it.hear(&event)).count();
        if heard == 0 && matches!(event, Event::Warning(_)) && state.unheard.len() < MAX_KEPT {
            state.unheard.push(event);
        }
    }

    pub fn observe(&self, observed: ObservedAccess) {
        let mut state = self.0.lock().unwrap();
        for member in state.present() {
            member.refusals.lock().unwrap().push(observed.clone());
        }
        if state.refusals.len() == MAX_KEPT {
            state.refusals.remove(0);
        }
        state.refusals.push(observed);
    }

    /// A process reports each refusal once. This tells a later command of one that bears on it too.
    pub fn remind(&self, member: &Member, session: &Session, warning: &Error) {
        member.hear(&Event::Warning(warning.clone()));
        let state = self.0.lock().unwrap();
        let is_meant = |it: &&ObservedAccess| {
            let mut workers = session.plugins().iter().map(|plugin| &plugin.worker);
            workers.any(|worker| {
                worker.identity().owner.id == it.owner.id
                    && worker.refusal_behind(warning).as_ref() == Some(&it.access.permission)
            })
        };
        let earlier = state.refusals.iter().rfind(is_meant);
        member.refusals.lock().unwrap().extend(earlier.cloned());
    }
}

impl State {
    fn present(&self) -> impl Iterator<Item = Arc<Member>> {
        self.members.iter().filter_map(Weak::upgrade)
    }
}

impl Member {
    pub fn take_refusals(&self) -> Vec<ObservedAccess> {
        take(&mut self.refusals.lock().unwrap())
    }

    fn hear(&self, event: &Event) {
        let is_repeated = |it: &Error| !self.warnings.lock().unwrap().insert(it.to_string());
        if !matches!(event, Event::Warning(warning) if is_repeated(warning)) {
            remote::at_once(&self.console, || report::event(event, self.is_verbose));
        }
    }
}

#[async_trait]
impl User for RemoteUser {
    async fn approve(&self, request: &Approval) -> Decision {
        remote::at(&self.0, self.1.approve(request)).await
    }

    async fn choose(&self, question: &str, options: &[String]) -> Option<String> {
        remote::at(&self.0, self.1.choose(question, options)).await
    }
}

#[async_trait]
impl Respondent for RemoteUser {
    fn abilities(&self) -> Abilities {
        self.1.abilities()
    }

    fn identity(&self) -> u128 {
        Arc::as_ptr(&self.0).addr() as u128
    }

    async fn answer(&self, inquiry: &Inquiry) -> Result<Value, Refusal> {
        remote::at(&self.0, self.1.answer(inquiry)).await
    }
}
