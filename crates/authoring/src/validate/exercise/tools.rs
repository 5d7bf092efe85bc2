//! Calls each tool with inputs made from its schema.

use std::time::Duration;

use clinch_base::ErrorKind;
use clinch_base::protocol::Location;
use clinch_base::protocol::facts::{ApiMethod, Registration};
use clinch_base::protocol::trial::{Observation, Outcome};
use clinch_sandbox::advice::quoted;
use serde_json::{Map, Value};

use super::inputs::Inputs;
use super::reads::Reads;
use super::run::{Miss, Run, Target};
use super::{payloads, shrink};
use crate::validate::{Code, Diagnostic};

const MAX_SHRINKS: usize = 50;
/// An input with more text than this is reported as it is.
const MAX_SHRUNK_BYTES: usize = 4000;

struct Tool<'a> {
    name: &'a str,
    registration: &'a Registration,
    schema: &'a Value,
    inputs: Inputs<'a>,
    target: Target,
}

/// What went wrong in a call, so that a simpler input can be held to the same.
#[derive(PartialEq)]
enum Symptom {
    Threw(Option<Location>),
    Undefined,
    Unserialisable,
    Crashed,
}

type Answer = Result<Observation, Miss>;

impl Run<'_> {
    pub async fn call_tools(&mut self) {
        for (index, registration) in self.subject.registrations.iter().enumerate() {
            if registration.method == ApiMethod::RegisterTool
                && let Some(mut target) = self.target(index, "tool", "execute")
            {
                let limit = registration.value["timeoutMs"]
                    .as_f64()
                    .filter(|it| *it >= 1.0);
                let limit = limit.map(|it| Duration::from_millis(it as u64));
                target.limit = limit.unwrap_or(target.limit);
                let schema = &registration.value["inputSchema"];
                let tool = Tool {
                    name: registration.name().1,
                    registration,
                    schema,
                    inputs: Inputs::new(schema),
                    target,
                };
                self.call_tool(&tool).await;
            }
        }
    }

    async fn ask(&mut self, tool: &Tool<'_>, input: &Value) -> Answer {
        let context = payloads::tool_context(&self.rig.workspace);
        self.call(&tool.target, input.clone(), Some(context)).await
    }

    async fn call_tool(&mut self, tool: &Tool<'_>) {
        let (mut reads, mut context_reads) = (Reads::default(), Reads::default());
        let mut symptoms = Vec::new();
        for input in tool.inputs.all() {
            let answer = self.ask(tool, &input).await;
            if let Ok(seen) = &answer {
                reads.add(&seen.reads);
                context_reads.add(&seen.context_reads);
                self.judge_output(tool, &input, seen);
            }
            match (self.symptom(&answer), &answer) {
                (Some(symptom), _) if !symptoms.contains(&symptom) => {
                    let (input, answer) = self.shrink(tool, &symptom, input, answer).await;
                    self.judge_fault(tool, &input, &answer);
                    symptoms.push(symptom);
                }
                (None, Err(Miss::Lost(_))) => self.judge_fault(tool, &input, &answer),
                _ => {}
            }
        }
        // Some defaults, such as a separator, matter only to a larger input.
        let largest = (tool.inputs.all().into_iter()).max_by_key(|it| it.to_string().len());
        for input in [Some(tool.inputs.typical()), largest].iter().flatten() {
            self.check_defaults(tool, input).await;
        }
        self.judge_input_reads(tool, reads);

        context_reads.offer(&payloads::tool_context(&self.rig.workspace));
        context_reads.offer_paths("emitEvent emitUpdate signal metadata.toolResultCache");
        let open = "content input output";
        for absence in context_reads.absences(self.subject.survey, payloads::OPTIONAL, open) {
            let message = format!("a tool's context has no `{}` in Cline", absence.path);
            self.report(
                Code::AbsentField,
                absence.place.clone(),
                message,
                absence.help,
            );
        }
    }

    fn symptom(&self, answer: &Answer) -> Option<Symptom> {
        match answer {
            Ok(seen) => match seen.outcome {
                Outcome::Undefined if !seen.was_refused => Some(Symptom::Undefined),
                Outcome::Unserialisable { .. } => Some(Symptom::Unserialisable),
                _ => (self.throw_in(seen).filter(|throw| throw.is_fault()))
                    .map(|throw| Symptom::Threw(throw.failure.location.clone())),
            },
            Err(Miss::Lost(error)) if error.kind() == ErrorKind::Crashed => Some(Symptom::Crashed),
            Err(_) => None,
        }
    }

    /// Gives the simplest valid input that shows the same symptom.
    async fn shrink(
        &mut self,
        tool: &Tool<'_>,
        symptom: &Symptom,
        input: Value,
        answer: Answer,
    ) -> (Value, Answer) {
        // Each crash costs a start.
        let mut tries = if *symptom == Symptom::Crashed {
            4
        } else {
            MAX_SHRINKS
        };
        let mut best = (input, answer);
        'smaller: while best.0.to_string().len() <= MAX_SHRUNK_BYTES {
            let simpler = shrink::simpler(&best.0).into_iter();
            for input in Vec::from_iter(simpler.filter(|it| tool.inputs.accepts(it)).take(tries)) {
                tries -= 1;
                let answer = self.ask(tool, &input).await;
                if self.symptom(&answer).as_ref() == Some(symptom) {
                    best = (input, answer);
                    continue 'smaller;
                }
            }
            break;
        }
        best
    }

    /// The end of a remedy, with the command that makes the call again.
    fn repeat(&self, tool: &Tool, input: &Value) -> String {
        let mut command = format!(
            "clinch call {} {}",
            quoted(tool.name),
            quoted(&input.to_string())
        );
        if let Some(plugin) = self.subject.argument {
            command += &format!(" --plugin {}", quoted(plugin));
        }
        // Otherwise clinch would fill them in.
        if properties(tool.schema)
            .any(|(name, it)| it.get("default").is_some() && input.get(name).is_none())
        {
            command += " --no-validate";
        }
        format!("\nrepeat it with: {command}")
    }

    fn judge_fault(&mut self, tool: &Tool, input: &Value, answer: &Answer) {
        let (target, label) = (&tool.target, &tool.target.label);
        let (occasion, repeat) = (format!("for the input {input}"), self.repeat(tool, input));
        let seen = match answer {
            Ok(seen) => seen,
            Err(Miss::Lost(error)) => {
                // A number may be a time that the tool was asked to wait.
                let has_time = input
                    .as_object()
                    .into_iter()
                    .flatten()
                    .any(|(_, it)| it.as_f64() > Some(2.0));
                return self.judge_loss(target, error, (&occasion, &repeat), has_time);
            }
            Err(Miss::Unjudged) => return,
        };
        let (code, message, help) = match &seen.outcome {
            Outcome::Undefined => (
                Code::UndefinedResult,
                format!(
                    "{label} returns `undefined` {occasion}, which fails this run of Cline's and every later one in the session"
                ),
                "return a value on every path; `null` will do",
            ),
            Outcome::Unserialisable { cause } => (
                Code::UnserialisableResult,
                format!("the result of {label} {occasion} cannot be written as JSON: {cause}"),
                "return plain data, with a string or a number for a BigInt, and with no cycle",
            ),
            _ => {
                let Some(throw) = self.throw_in(seen) else {
                    return;
                };
                return self.judge_throw(target, &throw, (&occasion, &repeat), true);
            }
        };
        let place = self.return_of(target, seen);
        self.report(code, place, message, format!("{help}{repeat}"));
    }

    fn judge_output(&mut self, tool: &Tool, input: &Value, seen: &Observation) {
        let Outcome::Returned {
            value: Some(output),
            lost,
        } = &seen.outcome
        else {
            return;
        };
        let sample = || (input.clone(), output.clone());
        self.samples
            .entry(tool.name.to_owned())
            .or_insert_with(sample);
        let (label, mut place) = (&tool.target.label, self.return_of(&tool.target, seen));
        let (message, help) = match lost {
            Some(lost) => (
                format!(
                    "the result of {label} has {lost} in it, which reaches the model as `{{}}`"
                ),
                "give plain data: an array or an object for a collection, the `message` of an error, or the awaited value of a promise",
            ),
            None if output["isError"] == true => {
                place = self.subject.survey.key("isError", &place).unwrap_or(place);
                (
                    format!("{label} returns `isError`, and Cline takes the call for a success"),
                    "throw an `Error` to fail a call",
                )
            }
            None => return,
        };
        let help = format!("{help}{}", self.repeat(tool, input));
        self.add(Diagnostic::new(Code::IgnoredResult, place, message, help).warning_if(true));
    }

    /// Cline fills in no default, so leaving a property out must do what its default does.
    async fn check_defaults(&mut self, tool: &Tool<'_>, input: &Value) {
        let survey = self.subject.survey;
        for (name, property) in properties(tool.schema).filter(|(name, _)| !survey.tests(name)) {
            let (Some(default), Value::Object(mut without)) =
                (property.get("default"), input.clone())
            else {
                continue;
            };
            let mut with = Value::from(without.clone());
            with[name] = default.clone();
            without.shift_remove(name);
            let without = Value::from(without);
            let mut outputs = Vec::new();
            for input in [&with, &with, &without, &with] {
                outputs.push(
                    self.ask(tool, input)
                        .await
                        .ok()
                        .map(|seen| match seen.outcome {
                            Outcome::Returned { value, .. } if !seen.was_refused => value,
                            _ => None,
                        }),
                );
            }
            let [
                Some(Some(first)),
                Some(Some(second)),
                Some(bare),
                Some(Some(last)),
            ] = &outputs[..]
            else {
                continue;
            };
            let is_garbled = |output: &Value| {
                ["undefined", "NaN"]
                    .iter()
                    .any(|it| output.to_string().contains(it))
            };
            let differs = bare.as_ref().is_none_or(|bare| {
                first == second && first == last && bare != first
                    || is_garbled(bare) && !is_garbled(first)
            });
            if differs {
                let label = &tool.target.label;
                let message = format!(
                    "{label} relies on the default of `{name}`, which Cline does not fill in"
                );
                let help = format!(
                    "apply it in `execute`, as in `input.{name} ?? {default}`, or parse the input there{}",
                    self.repeat(tool, &without)
                );
                let object = survey.object("name", tool.name, tool.registration.location.as_ref());
                let place = survey
                    .key(name, &object.location)
                    .unwrap_or(object.location);
                self.report(Code::UnappliedDefault, place, message, help);
            }
        }
    }

    /// A field that the schema lacks is reported if one that it has goes unread, or it has none.
    fn judge_input_reads(&mut self, tool: &Tool, mut reads: Reads) {
        let is_closed = [
            "additionalProperties",
            "patternProperties",
            "anyOf",
            "oneOf",
            "allOf",
            "$ref",
        ]
        .iter()
        .all(|key| tool.schema.get(key).is_none_or(|it| *it == false));
        let names = Vec::from_iter(properties(tool.schema).map(|(name, _)| name.as_str()));
        let is_all_read = !names.is_empty() && names.iter().all(|name| reads.has_read(name));
        let is_declared = !names.is_empty() || tool.schema.get("properties").is_some();
        if !is_closed
            || is_all_read
            || !is_declared
            || tool.registration.misnamed_schema().is_some()
        {
            return;
        }
        reads.offer(&Map::from_iter(names.iter().map(|it| (it.to_string(), Value::Null))).into());
        for absence in reads.absences(self.subject.survey, "", &names.join(" ")) {
            let (label, path) = (&tool.target.label, absence.path);
            let message =
                format!("{label} reads `{path}`, which its schema does not tell the model to send");
            let help = format!("add it to `inputSchema`; {}", absence.help);
            self.report(Code::AbsentField, absence.place.clone(), message, help);
        }
    }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}
