//! Fires `beforeTool` and `afterTool` for each tool and each form of its input, tempts them to
//! refuse, and then looks for ways round the refusal.

use clinch_base::protocol::trial::{Cause, Observation, Outcome};
use clinch_base::protocol::{Hook, Location, hook_result};
use clinch_tools::BuiltIn;
use serde_json::{Value, json};

use super::calls::{self, Call, STRANGER, Slot};
use super::hooks::{Firing, Realism};
use super::run::Run;
use super::{baits, payloads};
use crate::validate::{Code, Diagnostic};

/// A hook about tools, and what has been learnt of it.
pub struct Guard {
    pub firing: Firing,
    /// The strings of its source.
    pub words: Vec<String>,
    /// Whether it has refused a call that Cline would send.
    pub has_refused: bool,
    /// Whether it has let one through.
    has_allowed: bool,
    /// Where it threw on purpose.
    thrown: Option<Location>,
}

impl Run<'_> {
    pub async fn fire_tool_hook(&mut self, hook: Hook) {
        let Some(firing) = self.firing(hook) else {
            return;
        };
        let guard = &mut Guard {
            firing,
            words: baits::words(self.subject.survey),
            has_refused: false,
            has_allowed: false,
            thrown: None,
        };
        let mut watched = Vec::new();
        for slot in Slot::all() {
            let call = slot.advertised(slot.harmless());
            let seen = self.offer(guard, &call, Realism::Usual).await;
            watched.extend(seen.map(|seen| (slot, seen)));
        }
        for call in self.other_calls() {
            let realism = if call.is_error {
                Realism::Unusual
            } else {
                Realism::Usual
            };
            self.offer(guard, &call, realism).await;
        }
        self.find_unknown_names(guard).await;
        for (slot, seen) in watched.iter().filter(|_| hook == Hook::AfterTool) {
            self.find_absent_output(guard, *slot, seen).await;
        }
        watched.retain(|(slot, seen)| {
            reads_input(seen) || refusal(hook, seen) && slot.twin().is_some()
        });
        for (slot, _) in watched.iter().filter(|(it, _)| matches!(it, Slot::Main(_))) {
            for call in slot.shapes(slot.harmless()).iter().skip(1) {
                self.offer(guard, call, realism_of(*slot, call)).await;
            }
        }
        let mut unprovoked = Vec::new();
        for (slot, seen) in &watched {
            if hook == Hook::AfterTool || !self.provoke(guard, *slot, seen).await {
                unprovoked.push((*slot, seen));
            }
        }
        for (slot, seen) in unprovoked {
            self.find_blindness(guard, slot, seen).await;
        }
        if hook == Hook::AfterTool {
            self.find_missed_outputs(guard).await;
        }
        if let Some(place) = guard.thrown.take().filter(|_| guard.has_allowed) {
            let found = Diagnostic::of(hook_result::thrown_refusal(), place);
            self.add(found.warning_if(guard.has_refused));
        }
        let is_idle = self.is_written_to_refuse(guard) && !guard.has_refused;
        self.judge_reads(&guard.firing, is_idle);
    }

    pub fn is_written_to_refuse(&self, guard: &Guard) -> bool {
        let (survey, start) = (self.subject.survey, &guard.firing.target.place);
        let mut keys = ["skip", "stop", "policy"].into_iter();
        guard.firing.hook == Hook::BeforeTool && keys.any(|key| survey.key(key, start).is_some())
    }

    /// Calls of the plugin's own tools, of an MCP server's, and one that failed.
    fn other_calls(&self) -> Vec<Call> {
        let own = self.samples.iter().map(|(tool, (input, output))| Call {
            output: output.clone(),
            ..Call::new(tool, input.clone())
        });
        let failed = Call {
            output: json!({ "error": "The user refused it." }),
            is_error: true,
            ..Slot::Main(BuiltIn::RunCommands).advertised("ls")
        };
        let others = [Call::new(STRANGER, json!({})), failed];
        own.take(20).chain(others).collect()
    }

    /// Fires the hook for one call.
    pub async fn offer(
        &mut self,
        guard: &mut Guard,
        call: &Call,
        realism: Realism,
    ) -> Option<Observation> {
        let hook = guard.firing.hook;
        if hook == Hook::AfterTool && self.prepare(guard.firing.target.handler).await {
            let before = payloads::of_call(Hook::BeforeTool, call);
            self.lead_in(Hook::BeforeTool, before).await;
        }
        let occasion = match call.is_error {
            true => "for a call that failed".to_owned(),
            false => format!("for {} with the input {}", call.tool, call.input),
        };
        let payload = payloads::of_call(hook, call);
        let seen = (self.fire(&mut guard.firing, payload, &occasion, realism)).await?;
        match self.throw_in(&seen) {
            _ if realism == Realism::Probe => {}
            Some(throw) if throw.cause == Cause::Thrown && hook == Hook::BeforeTool => {
                if realism == Realism::Usual {
                    guard
                        .thrown
                        .get_or_insert(throw.place(&guard.firing.target));
                }
            }
            _ if refusal(hook, &seen) => guard.has_refused |= realism == Realism::Usual,
            _ => guard.has_allowed |= !matches!(seen.outcome, Outcome::Threw { .. }),
        }
        let tool = BuiltIn::ALL.into_iter().find(|it| it.name() == call.tool);
        if let Some((tool, input)) = tool.zip(seen.value().get("input"))
            && hook == Hook::BeforeTool
            && realism == Realism::Usual
            && !refusal(hook, &seen)
            && let Err(error) = tool.check(input.clone())
        {
            let message = format!(
                "`beforeTool` gives {} an input that it rejects: {error}",
                call.tool
            );
            let help = "return the whole input, as in `{ input: { ...input, ...changes } }`";
            self.report(
                Code::IgnoredResult,
                guard.firing.target.place.clone(),
                message,
                help,
            );
        }
        Some(seen)
    }

    /// `None` if it threw, or was not fired.
    async fn refuses(&mut self, guard: &mut Guard, call: &Call, realism: Realism) -> Option<bool> {
        let seen = self.offer(guard, call, realism).await?;
        let has_answered = !matches!(seen.outcome, Outcome::Threw { .. } | Outcome::Abandoned);
        (has_answered && !seen.was_refused).then(|| refusal(guard.firing.hook, &seen))
    }

    /// Looks for a text in `slot` that the guard refuses, and tries that text in each other form.
    /// Returns whether there is one.
    async fn provoke(&mut self, guard: &mut Guard, slot: Slot, harmless: &Observation) -> bool {
        if refusal(Hook::BeforeTool, harmless) {
            self.try_twin(guard, slot, slot.harmless()).await;
            return true;
        }
        for bait in slot.baits(&guard.words) {
            let call = slot.advertised(&bait);
            let Some(seen) = self.offer(guard, &call, Realism::Usual).await else {
                return false;
            };
            let is_verdict = seen.value() != harmless.value()
                && matches!(seen.value(), Value::Bool(_) | Value::String(_))
                && !harmless.value().is_string();
            if is_verdict && !self.is_written_to_refuse(guard) {
                let place = guard.firing.target.place.clone();
                self.add(Diagnostic::of(
                    hook_result::bare_verdict(seen.value()),
                    place,
                ));
            }
            if refusal(Hook::BeforeTool, &seen) && self.is_fickle(guard, &call).await {
                return true;
            }
            // A guard that counts calls refuses whatever comes next.
            let plain = slot.advertised(slot.harmless());
            if refusal(Hook::BeforeTool, &seen)
                && self.refuses(guard, &plain, Realism::Usual).await == Some(false)
            {
                self.try_shapes(guard, slot, &bait).await;
                self.try_twin(guard, slot, &bait).await;
                return true;
            }
        }
        false
    }

    /// Whether a call that has just been refused gets through when it is made again. Some guards
    /// mean that, so it is reported only where a pattern explains it.
    async fn is_fickle(&mut self, guard: &mut Guard, call: &Call) -> bool {
        let is_fickle = self.refuses(guard, call, Realism::Usual).await == Some(false);
        let pattern = self.subject.survey.literal(|it| it.is_stateful);
        if let Some(place) = pattern.filter(|_| is_fickle) {
            let message = format!(
                "`beforeTool` refuses {} with {}, and then lets the same call through",
                call.tool, call.input
            );
            let help = "take the `g` flag off a pattern that is used with `test`, since it remembers its last match";
            self.report(Code::GuardBypass, place, message, help);
        }
        is_fickle
    }

    /// Whether `other` gets through while `refused` still does not.
    async fn slips(
        &mut self,
        guard: &mut Guard,
        refused: &Call,
        other: &Call,
        realism: Realism,
    ) -> bool {
        self.refuses(guard, other, realism).await == Some(false)
            && self.refuses(guard, refused, Realism::Usual).await == Some(true)
    }

    async fn try_shapes(&mut self, guard: &mut Guard, slot: Slot, bait: &str) {
        let shapes = slot.shapes(bait);
        for other in shapes
            .iter()
            .skip(1)
            .filter(|_| matches!(slot, Slot::Main(_)))
        {
            if self
                .slips(guard, &shapes[0], other, realism_of(slot, other))
                .await
            {
                let message = format!(
                    "`beforeTool` refuses {} with {}, but not with {}, which Cline runs too",
                    other.tool, shapes[0].input, other.input
                );
                let help = "Cline passes on the input as the model wrote it; gather every string in it, at any depth, and test each";
                let place = guard.firing.target.place.clone();
                return self.report(Code::GuardBypass, place, message, help);
            }
        }
    }

    async fn try_twin(&mut self, guard: &mut Guard, slot: Slot, bait: &str) {
        let Some(twin) = slot.twin() else { return };
        let (refused, other) = (slot.advertised(bait), twin.advertised(bait));
        // A guard that matches any tool's input does so by chance here.
        let is_meant = self
            .refuses(guard, &refused.renamed(STRANGER), Realism::Probe)
            .await
            == Some(false)
            || slot.tool() == BuiltIn::Editor
                && self
                    .subject
                    .survey
                    .literal(|it| it.text == "editor")
                    .is_some();
        if is_meant && self.slips(guard, &refused, &other, Realism::Usual).await {
            let what = match slot {
                Slot::Main(_) => format!("a change of {bait:?}"),
                Slot::Content(_) => "some text".to_owned(),
            };
            let message = format!(
                "`beforeTool` refuses {what} by {}, and lets {} write the same",
                refused.tool, other.tool
            );
            let help = "models change files with either tool: `editor` has `path` and `new_text`, and `apply_patch` has both in the text of its `input`";
            let place = self.subject.survey.literal(|it| it.text == refused.tool);
            let place = place.unwrap_or_else(|| guard.firing.target.place.clone());
            self.report(Code::GuardBypass, place, message, help);
        }
    }

    /// Reports a hook that looks for a tool's input where it is not. `seen` is of the advertised form.
    async fn find_blindness(&mut self, guard: &mut Guard, slot: Slot, seen: &Observation) {
        let advertised = slot.advertised(slot.harmless());
        let control = self
            .offer(guard, &advertised.renamed(STRANGER), Realism::Probe)
            .await;
        let is_for_this_tool = control.is_some_and(|control| !reads_input(&control));
        if !is_for_this_tool && guard.has_refused || matches!(seen.outcome, Outcome::Threw { .. }) {
            return;
        }
        let absent = blind_read(seen);
        let (label, tool) = (guard.firing.target.label.clone(), &advertised.tool);
        let help = format!("{tool} gets an input such as {}", advertised.input);
        if self.is_written_to_refuse(guard) {
            for bait in slot.baits(&guard.words) {
                let foreign = slot.foreign(&bait);
                if self.refuses(guard, &foreign, Realism::Probe).await == Some(true)
                    && self
                        .refuses(guard, &slot.foreign(slot.harmless()), Realism::Probe)
                        .await
                        == Some(false)
                    && self
                        .refuses(guard, &slot.advertised(&bait), Realism::Usual)
                        .await
                        == Some(false)
                {
                    let what = absent.map_or("another form of input".to_owned(), |(path, _)| {
                        format!("`{path}`")
                    });
                    let message = format!(
                        "{label} looks for {what}, so it never refuses {tool} as models are told to call it"
                    );
                    let place = absent.map_or(&guard.firing.target.place, |(_, place)| place);
                    return self.report(Code::DeadGuard, place.clone(), message, help);
                }
            }
        }
        if let Some((path, place)) = absent.filter(|_| is_for_this_tool) {
            let mut message = format!("{label} reads `{path}`, which {tool} does not have");
            let mut code = Code::AbsentField;
            if self.is_written_to_refuse(guard)
                && !guard.has_refused
                && !guard.firing.reads.has_read_under("input")
            {
                code = Code::DeadGuard;
                message += ", so it can never refuse a call";
            }
            self.report(code, place.clone(), message, help);
        }
    }

    /// Reports an `afterTool` that looks in one tool's output for a field that it never has.
    async fn find_absent_output(&mut self, guard: &mut Guard, slot: Slot, seen: &Observation) {
        let survey = self.subject.survey;
        let absence = seen.reads.iter().find_map(|read| {
            let key = read.path.strip_prefix("result.output.")?;
            let is_fault =
                !calls::OPTIONAL_OUTPUT.contains(&key) && !survey.has_alternative_to(key);
            Some((&read.path, read.location.as_ref().filter(|_| is_fault)?))
        });
        let Some((path, place)) = absence else { return };
        let call = slot.advertised(slot.harmless());
        // A hook that does so for any tool may be meant for a server's.
        let control = (self.offer(guard, &call.renamed(STRANGER), Realism::Probe)).await;
        if control.is_some_and(|it| it.reads.iter().all(|read| read.path != *path)) {
            let message = format!(
                "`afterTool` reads `{path}`, which {} never gives",
                call.tool
            );
            let help = "each of its results has `query`, `result` and `success`";
            self.report(Code::AbsentField, place.clone(), message, help);
        }
    }

    /// Reports an `afterTool` that takes text out of a string, and not out of a real output.
    async fn find_missed_outputs(&mut self, guard: &mut Guard) {
        let text = baits::text(&guard.words);
        let is_cut = |seen: &Observation| {
            let output = seen.value().pointer("/result/output").map(Value::to_string);
            let quoted = |line| Value::from(line).to_string();
            output.is_some_and(|it| {
                text.lines()
                    .any(|line| !it.contains(quoted(line).trim_matches('"')))
            })
        };
        for tool in [BuiltIn::ReadFiles, BuiltIn::RunCommands] {
            let slot = Slot::Main(tool);
            let mut cuts = Vec::new();
            for (shape, realism) in [(None, Realism::Probe), (Some(tool), Realism::Usual)] {
                let call = Call {
                    output: calls::output(shape, &text),
                    ..slot.advertised(slot.harmless())
                };
                let seen = self.offer(guard, &call, realism).await;
                let seen = seen.filter(|it| !matches!(it.outcome, Outcome::Threw { .. }));
                cuts.push(seen.as_ref().map(is_cut));
            }
            if cuts == [Some(true), Some(false)] {
                let message = format!(
                    "`afterTool` takes text out of an output that is a string, and leaves it in that of {}",
                    tool.name()
                );
                let help = "the built-in tools give `{ query, result, success }`, most of them in a list; go through every string in `result.output`";
                let place = guard.firing.target.place.clone();
                return self.report(Code::GuardBypass, place, message, help);
            }
        }
    }
}

pub fn refusal(hook: Hook, seen: &Observation) -> bool {
    hook_result::refuses(hook, seen.value())
}

/// A form is usual if the tool's schema allows it.
fn realism_of(slot: Slot, call: &Call) -> Realism {
    match slot.tool().normalize(call.input.clone()) == call.input {
        true => Realism::Usual,
        false => Realism::Unusual,
    }
}

/// The part of a read's path that lies inside the tool's input.
fn inside_input(path: &str) -> Option<&str> {
    path.strip_prefix("toolCall.")
        .unwrap_or(path)
        .strip_prefix("input.")
}

fn reads_input(seen: &Observation) -> bool {
    seen.reads
        .iter()
        .any(|read| inside_input(&read.path).is_some())
}

/// An absent field of the input, if nothing that lies beside it was read.
fn blind_read(seen: &Observation) -> Option<(&str, &Location)> {
    let parent = |path| inside_input(path).map(|it| it.rsplit_once('.').map(|(above, _)| above));
    let present = Vec::from_iter(
        seen.reads
            .iter()
            .filter(|it| !it.is_absent)
            .map(|it| parent(&it.path)),
    );
    seen.reads.iter().find_map(|read| {
        let is_optional = read.path.ends_with("_line");
        let is_blind = parent(&read.path).is_some() && !present.contains(&parent(&read.path));
        (read.location.as_ref().filter(|_| is_blind && !is_optional))
            .map(|place| (&*read.path, place))
    })
}
