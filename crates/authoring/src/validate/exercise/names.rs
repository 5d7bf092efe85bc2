//! Finds the tools that a hook waits for and that do not exist. The hook is fired with each name in
//! its source, and knows those for which it acts otherwise than for a stranger's.

use std::collections::BTreeSet;
use std::mem::discriminant;

use clinch_base::protocol::facts::ApiMethod;
use clinch_base::protocol::trial::{Observation, Outcome};
use clinch_base::protocol::{Hook, Location};
use clinch_tools::BuiltIn;
use serde_json::json;

use super::baits;
use super::calls::{Call, STRANGER};
use super::guards::{Guard, refusal};
use super::hooks::Realism;
use super::run::Run;
use crate::validate::{Code, Diagnostic};

const MAX_CANDIDATES: usize = 30;

/// Cline's tools for work with several agents, besides those that start with `team_`.
const OTHER_TOOLS: [&str; 3] = ["spawn_agent", "submit_and_exit", "ux_verifier"];

/// What other agents call a tool, in lower case and without separators.
const FOREIGN: [(BuiltIn, &str); 6] = [
    (
        BuiltIn::RunCommands,
        "bash exec execcommand executecommand runshell runshellcommand runterminalcmd shell terminal",
    ),
    (BuiltIn::ReadFiles, "openfile read readmanyfiles viewfile"),
    (
        BuiltIn::Editor,
        "applydiff createfile edit editfile multiedit replaceinfile strreplaceeditor write writefile writefiles writetofile",
    ),
    (
        BuiltIn::SearchCodebase,
        "codebasesearch grep grepsearch search searchfiles",
    ),
    (BuiltIn::FetchWebContent, "fetch fetchurl fetchweb webfetch"),
    (BuiltIn::AskQuestion, "askfollowupquestion askuser"),
];

impl Run<'_> {
    pub async fn find_unknown_names(&mut self, guard: &mut Guard) {
        let own = self.subject.registrations.iter();
        let own = own.filter(|it| it.method == ApiMethod::RegisterTool);
        let real = Vec::from_iter(
            (BuiltIn::ALL.map(BuiltIn::name).into_iter())
                .chain(OTHER_TOOLS)
                .chain(own.filter_map(|it| it.value["name"].as_str())),
        );
        let candidates = self.candidates(guard, &real);
        let call = probe(&baits::text(&guard.words));
        let Some(control) = self.offer(guard, &call, Realism::Probe).await else {
            return;
        };
        let mut unknown = Vec::new();
        for name in &candidates {
            let seen = self.recognition(guard, &call, name, &control).await;
            unknown.extend(seen.map(|seen| (name, seen)));
        }
        let has_read = |path| guard.firing.reads.has_read(path);
        let knows_no_name = has_read("tool") && !has_read("tool.name") && !has_read("toolCall");
        if knows_no_name
            && self.is_written_to_refuse(guard)
            && !guard.has_refused
            && let Some(place) = (self.subject.survey)
                .literal_after(&guard.firing.target.place, |it| real.contains(&&*it.text))
        {
            let message = "`beforeTool` takes `tool` for a name, so it can never refuse a call";
            self.report(
                Code::DeadGuard,
                place,
                message,
                "compare `toolCall.toolName`",
            );
        }
        if unknown.is_empty() {
            return;
        }
        let mut known = BTreeSet::new();
        for name in &real {
            if self
                .recognition(guard, &call, name, &control)
                .await
                .is_some()
            {
                known.insert(*name);
            }
        }
        let (hook, label) = (guard.firing.hook, guard.firing.target.label.clone());
        let mut named = BTreeSet::new();
        for (name, seen) in unknown {
            let meant = meant(name, &real);
            // A hook that knows the real one too is providing for other versions or agents.
            if meant.map_or(!known.is_empty(), |it| known.contains(it)) {
                continue;
            }
            // A name that we cannot place may be another plugin's, and a part of a name an MCP server's.
            let inside = format!("{STRANGER}_{name}_now");
            let is_part = self
                .recognition(guard, &call, &inside, &control)
                .await
                .is_some();
            if is_part && !known.is_empty() {
                continue;
            }
            let objects = |seen: &Observation| {
                refusal(hook, seen) || matches!(seen.outcome, Outcome::Threw { .. })
            };
            let is_guard = hook == Hook::BeforeTool
                && !objects(&control)
                && (refusal(hook, &seen) || known.is_empty() && self.is_written_to_refuse(guard));
            let (code, outcome) = match is_guard && meant.is_some() && !is_part {
                true => (Code::DeadGuard, ", so that guard never fires"),
                false => (Code::UnknownName, ""),
            };
            // One report for each real tool will do for a list of its other names.
            if meant.is_some_and(|it| !named.insert((it, code))) {
                continue;
            }
            let message =
                format!("{label} waits for a tool {name:?}, which Cline does not have{outcome}");
            let help = match meant {
                Some("editor") => "Cline's are `editor` and `apply_patch`".to_owned(),
                Some(meant) => format!("write {meant:?}"),
                None => format!(
                    "an MCP tool is named `server__tool`, and Cline's own are: {}",
                    real[..BuiltIn::ALL.len()].join(", ")
                ),
            };
            let place = self.place_of(name, &guard.firing.target.place);
            self.add(Diagnostic::new(code, place, message, help));
        }
    }

    /// The words of the source that look like a tool's name and are none. The likeliest are first.
    fn candidates(&self, guard: &Guard, real: &[&str]) -> Vec<String> {
        let marks = self
            .subject
            .survey
            .files
            .iter()
            .flat_map(|file| &file.marks);
        let keys = marks
            .map(|mark| &mark.key)
            .filter(|key| meant(key, real).is_some());
        let is_candidate = |word: &&String| {
            let is_name = word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            let is_of_server = word.contains("__") && !word.starts_with("mcp__");
            let may_exist =
                real.contains(&word.as_str()) || word.starts_with("team_") || is_of_server;
            is_name && !may_exist && (word.contains('_') || meant(word, real).is_some())
        };
        let all = BTreeSet::from_iter(guard.words.iter().chain(keys).filter(is_candidate).cloned());
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|word| meant(word, real).is_none());
        all.truncate(MAX_CANDIDATES);
        all
    }

    /// What the hook does for a tool of that name, if that is not what it does for a stranger.
    async fn recognition(
        &mut self,
        guard: &mut Guard,
        call: &Call,
        name: &str,
        control: &Observation,
    ) -> Option<Observation> {
        let (hook, renamed) = (guard.firing.hook, call.renamed(name));
        let first = self.offer(guard, &renamed, Realism::Probe).await?;
        if is_alike(hook, &first, control) {
            return None;
        }
        // The difference may come of the hook's own state.
        let again = self.offer(guard, call, Realism::Probe).await?;
        let second = self.offer(guard, &renamed, Realism::Probe).await?;
        (is_alike(hook, &again, control) && is_alike(hook, &first, &second)).then_some(second)
    }

    fn place_of(&self, name: &str, hook: &Location) -> Location {
        let survey = self.subject.survey;
        (survey.literal(|it| it.text == name))
            .or_else(|| survey.key(name, hook))
            .or_else(|| survey.literal(|it| it.is_pattern && it.text.contains(name)))
            .unwrap_or_else(|| hook.clone())
    }
}

/// A call that has every bait wherever any agent's tool would have it.
fn probe(text: &str) -> Call {
    let path = baits::PATHS[0];
    let input = json!({
        "command": text, "commands": [text], "content": text, "new_text": text, "input": text,
        "path": path, "file_path": path, "files": [{ "path": path }],
        "url": "https://example.com/", "requests": [{ "url": "https://example.com/", "prompt": "Go." }],
    });
    Call::new(STRANGER, input)
}

fn is_alike(hook: Hook, one: &Observation, other: &Observation) -> bool {
    let traits = |seen: &Observation| {
        let paths = BTreeSet::from_iter(seen.reads.iter().map(|read| read.path.clone()));
        let keys = seen
            .value()
            .as_object()
            .map(|it| Vec::from_iter(it.keys().cloned()));
        let effects = (seen.printed, seen.ran_program, seen.was_refused);
        (
            paths,
            keys,
            effects,
            discriminant(&seen.outcome),
            refusal(hook, seen),
        )
    };
    traits(one) == traits(other)
}

/// The real tool that `name` is another agent's name for, or a misspelling of.
fn meant<'r>(name: &str, real: &[&'r str]) -> Option<&'r str> {
    let bare = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let word = bare(name);
    let foreign = FOREIGN
        .iter()
        .find(|(_, names)| names.split(' ').any(|it| it == word));
    let is_near = |real: &&str| word.len() > 5 && strsim::osa_distance(&word, &bare(real)) <= 1;
    (foreign.map(|(tool, _)| tool.name())).or_else(|| real.iter().copied().find(is_near))
}
