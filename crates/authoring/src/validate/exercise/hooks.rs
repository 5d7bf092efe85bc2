//! Fires hooks, and judges what all of them have in common.

use clinch_base::protocol::trial::{Cause, Change, Handler, Observation, Outcome};
use clinch_base::protocol::{Hook, hook_result};
use serde_json::Value;

use super::calls::{Call, STRANGER};
use super::reads::Reads;
use super::run::{HOOK_LIMIT, Miss, Run, Target};
use super::{baits, payloads};
use crate::validate::{Code, Diagnostic};

/// One hook, and what has been seen of it.
pub struct Firing {
    pub hook: Hook,
    pub target: Target,
    pub reads: Reads,
}

/// How far a payload is one that Cline sends.
#[derive(Clone, Copy, PartialEq)]
pub enum Realism {
    Usual,
    /// Cline sends it only when a model departs from a tool's schema, or a call fails.
    Unusual,
    /// Cline never sends it. It serves to learn what the hook is waiting for.
    Probe,
}

impl Run<'_> {
    pub fn firing(&mut self, hook: Hook) -> Option<Firing> {
        self.begin();
        self.has_hook(hook).then(|| Firing {
            hook,
            target: Target {
                handler: Handler::Hook(hook.name()),
                label: format!("`{}`", hook.name()),
                place: self.subject.survey.field(hook.name(), None),
                limit: HOOK_LIMIT,
            },
            reads: Reads::default(),
        })
    }

    /// For the hooks that are not about a tool.
    pub async fn fire_hook(&mut self, hook: Hook) {
        let Some(mut firing) = self.firing(hook) else {
            return;
        };
        let bait = baits::text(&baits::words(self.subject.survey));
        for (occasion, payload) in payloads::of(hook, &bait) {
            if hook != Hook::OnEvent || payload["type"] == "run-started" {
                self.end_run();
            }
            (self.fire(&mut firing, payload, &occasion, Realism::Usual)).await;
        }
        self.end_run();
        self.judge_reads(&firing, false);
    }

    /// Fires the hook once, and reports a throw, a crash, or a result that Cline would ignore. A
    /// guard's deliberate throw is left to the caller.
    pub async fn fire(
        &mut self,
        firing: &mut Firing,
        payload: Value,
        occasion: &str,
        realism: Realism,
    ) -> Option<Observation> {
        let (hook, target) = (firing.hook, &firing.target);
        let seen = match self.call(target, payload.clone(), None).await {
            Ok(seen) => seen,
            Err(Miss::Lost(error)) if realism != Realism::Probe => {
                self.judge_loss(target, &error, (occasion, ""), false);
                return None;
            }
            Err(Miss::Lost(_)) => {
                self.give_up();
                return None;
            }
            Err(Miss::Unjudged) => return None,
        };
        if realism != Realism::Probe {
            firing.reads.offer(&payload);
            firing.reads.add(&seen.reads);
            if realism == Realism::Usual {
                self.judge_texts(target, &seen);
            }
            let throw = self.throw_in(&seen);
            let is_refusal = |cause| hook == Hook::BeforeTool && cause == Cause::Thrown;
            if let Some(throw) = throw.filter(|throw| !is_refusal(throw.cause)) {
                let sequel = match hook {
                    Hook::BeforeTool => "; Cline runs the call when a guard throws",
                    _ => "",
                };
                self.judge_throw(
                    target,
                    &throw,
                    (occasion, sequel),
                    realism == Realism::Usual,
                );
            }
        }
        if !matches!(seen.outcome, Outcome::Threw { .. }) {
            self.judge_result(firing, &payload, &seen);
        }
        Some(seen)
    }

    fn judge_result(&mut self, firing: &Firing, payload: &Value, seen: &Observation) {
        let (hook, target) = (firing.hook, &firing.target);
        let result = without_echoes(hook, seen.value(), payload);
        let findings = hook_result::ignored(hook, &result);
        let is_explained = !findings.is_empty();
        for finding in findings {
            let key = finding.key.as_deref();
            let place = key.and_then(|key| self.subject.survey.key(key, &target.place));
            let place = place.unwrap_or_else(|| self.return_of(target, seen));
            self.add(Diagnostic::of(finding, place));
        }
        let (changed, returned): (&[&str], &[&str]) = match hook {
            Hook::BeforeTool => (&["input", "toolCall"], &["input"]),
            Hook::AfterTool => (&["result"], &["result"]),
            Hook::BeforeModel => (&["request"], &["messages", "tools", "options"]),
            Hook::AfterModel => (&["assistantMessage"], &[]),
            _ => return,
        };
        if let Some(Change { field, location }) = seen
            .changed
            .iter()
            .find(|it| changed.contains(&it.field.as_str()))
            && !returned.iter().any(|key| result.get(key).is_some())
            && !is_explained
        {
            let label = &target.label;
            let message = format!("{label} changes `{field}` in place, but has only a copy of it");
            let help = hook_result::usage(hook);
            let place = location.as_ref().unwrap_or(&target.place).clone();
            let found = Diagnostic::new(Code::IgnoredResult, place, message, help);
            self.add(found.warning_if(true));
        }
    }

    fn is_sent_to_a_hook(&self, field: &str) -> bool {
        let call = Call::new(STRANGER, Value::Null);
        let has = |hook| {
            let others = payloads::of(hook, "").into_iter().map(|(_, it)| it);
            let is_about_tools = matches!(hook, Hook::BeforeTool | Hook::AfterTool);
            let mut all = others.chain(is_about_tools.then(|| payloads::of_call(hook, &call)));
            all.any(|payload| payload.get(field).is_some())
        };
        (Hook::ALL.into_iter()).any(|hook| self.has_hook(hook) && has(hook))
    }

    /// `is_idle_guard` says that the hook is written to refuse calls, and has refused none.
    pub fn judge_reads(&mut self, firing: &Firing, is_idle_guard: bool) {
        let open = format!("{} tool", payloads::OPEN);
        let survey = self.subject.survey;
        for absence in (firing.reads).absences(survey, payloads::OPTIONAL, &open) {
            let (label, path) = (&firing.target.label, absence.path);
            // One function may serve several hooks, and find that field in another's payload.
            if !survey.lies_in(absence.place, &firing.target.place) && self.is_sent_to_a_hook(path)
            {
                continue;
            }
            let mut message = format!("{label} reads `{path}`, which Cline never sends it");
            let mut code = Code::AbsentField;
            if is_idle_guard && matches!(absence.meant, Some("toolCall.toolName" | "input")) {
                code = Code::DeadGuard;
                message += ", so it can never refuse a call";
            }
            self.report(code, absence.place.clone(), message, absence.help);
        }
    }
}

/// Leaves out the fields that merely repeat a part of the payload, as `return { ...request }` does.
fn without_echoes(hook: Hook, result: &Value, payload: &Value) -> Value {
    let mut result = result.clone();
    let parts = || payload.as_object().into_iter().flat_map(|it| it.values());
    if parts().any(|part| *part == result) {
        return Value::Null;
    }
    if let Value::Object(members) = &mut result {
        members.retain(|key, value| {
            let is_echo = parts()
                .chain([payload])
                .any(|it| it.get(key) == Some(value));
            hook_result::fields(hook).contains(&key.as_str()) || !is_echo
        });
    }
    result
}
