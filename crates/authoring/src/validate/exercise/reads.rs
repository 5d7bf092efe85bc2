//! Finds the fields that a handler reads and is never given.

use std::collections::BTreeSet;

use clinch_base::error::likeliest;
use clinch_base::protocol::Location;
use clinch_base::protocol::facts::Survey;
use clinch_base::protocol::trial::Read;
use serde_json::Value;

/// What authors call a field, and the ends of the paths that it may really have.
const SYNONYMS: [(&str, &str); 10] = [
    ("name tool_name toolName", "toolCall.toolName"),
    (
        "args arguments parameters params tool_input toolInput",
        "input",
    ),
    (
        "content response text toolResult tool_response",
        "result.output result.outputText",
    ),
    ("error failed success", "result.isError result.status"),
    ("message reply response", "assistantMessage"),
    ("duration elapsed", "durationMs"),
    ("id callId", "toolCall.toolCallId session.sessionId"),
    ("abortSignal", "signal"),
    (
        "root rootPath workingDirectory workspace workspacePath workspaceRoot",
        "workspaceInfo.rootPath cwd",
    ),
    ("cost totalTokens", "usage.totalCost usage.inputTokens"),
];

/// What a handler was given in all its calls, and what it read of that.
#[derive(Default)]
pub struct Reads {
    sent: BTreeSet<String>,
    present: BTreeSet<String>,
    absent: Vec<(String, Location)>,
}

pub struct Absence<'a> {
    pub path: &'a str,
    pub place: &'a Location,
    /// The path of the field that was likely meant.
    pub meant: Option<&'a str>,
    pub help: String,
}

impl Reads {
    /// Takes the paths in `given` for those of fields that are sent.
    pub fn offer(&mut self, given: &Value) {
        fn walk(value: &Value, path: &str, sent: &mut BTreeSet<String>) {
            match value {
                Value::Array(items) => items.iter().for_each(|item| walk(item, path, sent)),
                Value::Object(members) => members.iter().for_each(|(key, inner)| {
                    let path = format!("{path}.{key}");
                    walk(inner, &path, sent);
                    sent.insert(path[1..].to_owned());
                }),
                _ => {}
            }
        }
        walk(given, "", &mut self.sent);
    }

    pub fn offer_paths(&mut self, paths: &str) {
        self.sent
            .extend(paths.split_whitespace().map(str::to_owned));
    }

    pub fn add(&mut self, reads: &[Read]) {
        for read in reads {
            match &read.location {
                _ if !read.is_absent => _ = self.present.insert(read.path.clone()),
                Some(place) if self.absent.iter().all(|(path, _)| *path != read.path) => {
                    self.absent.push((read.path.clone(), place.clone()))
                }
                _ => {}
            }
        }
    }

    pub fn has_read(&self, path: &str) -> bool {
        self.present.contains(path)
    }

    pub fn has_read_under(&self, key: &str) -> bool {
        let inside = format!("{key}.");
        self.present.iter().any(|path| path.contains(&inside))
    }

    /// `optional` lists the ends of paths that are sent at times, and `open` the keys under which
    /// anything may be. A read that has another in reserve is no fault.
    pub fn absences(&self, survey: &Survey, optional: &str, open: &str) -> Vec<Absence<'_>> {
        let absences = self.absent.iter().filter_map(|(path, place)| {
            let (parent, key) = path.rsplit_once('.').unwrap_or(("", path));
            let is_open = parent
                .split('.')
                .any(|key| open.split(' ').any(|it| it == key));
            let may_be_sent = self.sent.contains(path)
                || optional.split_whitespace().any(|end| ends_with(path, end));
            let meant = self.meant(parent, key);
            let is_in_reserve = survey.has_alternative_to(key)
                || meant.is_some_and(|it| self.has_read(it) && survey.tests(key));
            let is_fault = !is_open && !may_be_sent && !is_in_reserve;
            is_fault.then(|| Absence {
                path,
                place,
                meant,
                help: self.help(parent, meant),
            })
        });
        absences.collect()
    }

    fn siblings<'s>(&'s self, parent: &str) -> impl Iterator<Item = (&'s str, &'s str)> {
        self.sent.iter().filter_map(move |path| {
            let (above, key) = path.rsplit_once('.').unwrap_or(("", path));
            (above == parent).then_some((key, path.as_str()))
        })
    }

    fn meant(&self, parent: &str, key: &str) -> Option<&str> {
        let shortest = |end: &str| {
            let paths = self.sent.iter().filter(|path| ends_with(path, end));
            // Those in the transcript belong to other calls.
            let paths = paths.filter(|path| !path.contains("messages."));
            paths.min_by_key(|path| path.len()).map(String::as_str)
        };
        let synonyms = SYNONYMS
            .iter()
            .filter(|(names, _)| names.split(' ').any(|it| it == key));
        let by_synonym = synonyms
            .flat_map(|(_, ends)| ends.split(' '))
            .find_map(shortest);
        by_synonym.or_else(|| shortest(key)).or_else(|| {
            let near = likeliest(key, self.siblings(parent).map(|(key, _)| key))?;
            Some(self.siblings(parent).find(|(key, _)| *key == near)?.1)
        })
    }

    fn help(&self, parent: &str, meant: Option<&str>) -> String {
        let keys = Vec::from_iter(self.siblings(parent).map(|(key, _)| key));
        match meant {
            Some(meant) => format!("read `{meant}`"),
            None if keys.is_empty() => "there are no fields there".to_owned(),
            None => format!("the fields there are: {}", keys.join(", ")),
        }
    }
}

fn ends_with(path: &str, end: &str) -> bool {
    (path.strip_suffix(end)).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
