//! Calls commands, rules and message builders, and judges what the plugin did after `setup`.

use clinch_base::protocol::facts::{ApiMethod, Registration, Rest};
use clinch_base::protocol::trial::{Handler, Observation, Outcome};
use serde_json::Value;

use super::reads::Reads;
use super::run::{CALL_LIMIT, Miss, Run, Target};
use super::{baits, payloads};
use crate::validate::contributions::CAPABILITIES;
use crate::validate::{Code, Diagnostic};

const MAX_WORDS: usize = 15;

/// What the context of `setup` may have in Cline.
const SETUP_CONTEXT: &str = "automation client client.isMultiRoot client.name client.platform \
    client.platformVersion client.version cwd emitEvent logger logger.debug logger.error logger.log \
    onDispose session session.sessionId telemetry user workspaceInfo workspaceInfo.associatedRemoteUrls \
    workspaceInfo.hint workspaceInfo.latestGitBranchName workspaceInfo.latestGitCommitHash \
    workspaceInfo.rootPath";

impl Run<'_> {
    /// Gives `None` if the registration has no function under `key`.
    pub fn target(&mut self, index: usize, kind: &str, key: &str) -> Option<Target> {
        let registration = &self.subject.registrations[index];
        let (name_key, name) = registration.name();
        let object = (self.subject.survey).object(name_key, name, registration.location.as_ref());
        self.begin();
        (registration.fields.get(key)? == "function").then(|| Target {
            handler: Handler::Registered(index),
            label: format!("the {kind} {name:?}"),
            place: object.inner([key]),
            limit: CALL_LIMIT,
        })
    }

    pub async fn call_handlers(&mut self) {
        for (index, registration) in self.subject.registrations.iter().enumerate() {
            match registration.method {
                ApiMethod::RegisterCommand => self.call_command(index).await,
                ApiMethod::RegisterRule => self.call_rule(index).await,
                ApiMethod::RegisterMessageBuilder => self.call_builder(index).await,
                _ => None,
            };
        }
    }

    /// Gives what it returned. `may_throw` says that an error is a fair answer.
    async fn call_with(
        &mut self,
        target: &Target,
        (occasion, argument): (&str, Value),
        may_throw: bool,
    ) -> Option<Observation> {
        let seen = match self.call(target, argument, None).await {
            Ok(seen) => seen,
            Err(Miss::Lost(error)) => {
                self.judge_loss(target, &error, (occasion, ""), false);
                return None;
            }
            Err(Miss::Unjudged) => return None,
        };
        if let Some(throw) = self
            .throw_in(&seen)
            .filter(|it| it.is_fault() || !may_throw)
        {
            self.judge_throw(target, &throw, (occasion, ""), true);
        }
        matches!(seen.outcome, Outcome::Undefined | Outcome::Returned { .. }).then_some(seen)
    }

    fn report_ignored(&mut self, target: &Target, seen: &Observation, what: &str, help: &str) {
        let message = format!("{} returns {what}, which Cline ignores", target.label);
        let place = self.return_of(target, seen);
        self.report(Code::IgnoredResult, place, message, help);
    }

    async fn call_command(&mut self, index: usize) -> Option<()> {
        let target = self.target(index, "command", "handler")?;
        let help = "return a string, or `{ reply, submitPrompt }` with strings";
        // Its own words lead into its subcommands.
        let is_word = |it: &&str| it.len() <= 20 && it.chars().all(|c| c.is_ascii_lowercase());
        let words = baits::words(self.subject.survey);
        let own = words.iter().map(String::as_str).filter(is_word);
        for text in ["", "example", "one two 3"]
            .into_iter()
            .chain(own.take(MAX_WORDS))
        {
            let occasion = format!("for the text {text:?}");
            let Some(seen) = self
                .call_with(&target, (&occasion, text.into()), true)
                .await
            else {
                continue;
            };
            let result = seen.value();
            let says = |key| result[key].is_string();
            let is_empty = result
                .as_object()
                .is_some_and(|it| it.values().all(Value::is_null));
            if result.is_null() && seen.printed {
                let message = format!("{} only prints, and Cline shows none of that", target.label);
                let found =
                    Diagnostic::new(Code::IgnoredResult, target.place.clone(), message, help);
                self.add(found.warning_if(true));
            } else if (result.is_object() || result.is_array() || result.is_number())
                && !(says("reply") || says("submitPrompt") || is_empty)
            {
                self.report_ignored(&target, &seen, &sketch(result), help);
            } else if says("prompt") && !says("submitPrompt") {
                self.report_ignored(&target, &seen, "`prompt`", help);
            }
        }
        Some(())
    }

    async fn call_rule(&mut self, index: usize) -> Option<()> {
        let target = self.target(index, "rule", "content")?;
        let seen = self
            .call_with(&target, ("at the start of a run", Value::Null), false)
            .await?;
        if seen.value().is_object() || seen.value().is_array() {
            self.report_ignored(&target, &seen, &sketch(seen.value()), "return a string");
        }
        Some(())
    }

    async fn call_builder(&mut self, index: usize) -> Option<()> {
        let target = self.target(index, "message builder", "build")?;
        let help = "return the whole list, in which each message has `role` and `content`";
        for call in payloads::for_builders(&baits::text(&baits::words(self.subject.survey))) {
            let Some(seen) = self.call_with(&target, call, false).await else {
                continue;
            };
            self.judge_texts(&target, &seen);
            let is_message = |it: &Value| it.get("role").and(it.get("content")).is_some();
            match seen.value() {
                Value::Array(all) if all.iter().all(is_message) => {}
                Value::Array(_) => {
                    self.report_ignored(&target, &seen, "a list of other things", help)
                }
                Value::Null if seen.changed.is_empty() => {}
                Value::Null if !matches!(seen.outcome, Outcome::Undefined) => {}
                Value::Null => {
                    let message = format!(
                        "{} changes its copy of the messages, and returns nothing",
                        target.label
                    );
                    let place = seen.changed[0].location.as_ref().unwrap_or(&target.place);
                    self.report(Code::IgnoredResult, place.clone(), message, help);
                }
                other => self.report_ignored(&target, &seen, &sketch(other), help),
            }
        }
        Some(())
    }

    /// Whether the manifest lists a capability for which nothing is registered.
    pub fn may_register_late(&self) -> bool {
        let is_used = |method| {
            (self.subject.registrations.iter()).any(|it: &Registration| it.method == method)
        };
        let is_listed = |name| self.subject.plugin.capabilities.iter().any(|it| it == name);
        (CAPABILITIES.into_iter()).any(|(method, name, _)| is_listed(name) && !is_used(method))
    }

    pub fn judge_rest(&mut self, rest: &Rest) {
        let survey = self.subject.survey;
        for late in &rest.late {
            let (method, name) = (late.method, late.name().1);
            let place = (late.location.clone()).unwrap_or_else(|| survey.field("setup", None));
            let message = format!(
                "`{method}` is called for {name:?} after `setup` has ended, so that is lost"
            );
            let help = "register it in `setup`, and have `setup` await whatever must come first";
            self.report(Code::LateRegistration, place, message, help);
        }
        let mut reads = Reads::default();
        reads.offer_paths(SETUP_CONTEXT);
        reads.add(&rest.context_reads);
        for absence in reads.absences(survey, "", "automation telemetry user") {
            let message = format!("the context of `setup` has no `{}`", absence.path);
            self.report(
                Code::AbsentField,
                absence.place.clone(),
                message,
                absence.help,
            );
        }
    }
}

fn sketch(value: &Value) -> String {
    match value {
        Value::Object(members) => {
            let keys = Vec::from_iter(members.keys().take(4).map(String::as_str));
            format!("`{{ {} }}`", keys.join(", "))
        }
        Value::Array(_) => "a list".to_owned(),
        Value::String(_) => "a string".to_owned(),
        other => format!("`{other}`"),
    }
}
