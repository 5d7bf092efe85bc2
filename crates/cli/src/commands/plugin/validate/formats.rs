//! A validation's results as text, JSON, JUnit XML and GitHub's annotations.

use annotate_snippets::{Group, Level};
use clinch_authoring::validate::{Code, Diagnostic, Outcome};
use quick_junit::{TestCaseStatus, TestSuite};
use serde_json::{Value, json};

use super::sarif;
use crate::output::format::counted;
use crate::output::junit::Case;
use crate::output::{junit, report, terminal};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Each finding, with its place in the source
    Text,
    /// One object, with a result for each plugin
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, with a case for each plugin
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

pub struct Results<'a> {
    pub outcomes: &'a [Outcome],
    pub is_strict: bool,
}

impl Results<'_> {
    /// Returns the report, escaped so that it is safe to print.
    pub fn render(&self, format: Format, in_colour: bool) -> String {
        let all = || diagnostics(self.outcomes);
        let with_summary = |items: Vec<String>, gap: &str| {
            items
                .into_iter()
                .chain([self.summary()])
                .collect::<Vec<_>>()
                .join(gap)
        };
        match format {
            Format::Text => with_summary(
                all()
                    .map(|(outcome, found)| text(outcome, found, in_colour))
                    .chain(self.outcomes.iter().filter_map(needs_of_loose_file))
                    .collect(),
                "\n\n",
            ),
            Format::Json => terminal::json(
                &json!({ "results": self.outcomes.iter().map(|outcome| self.json(outcome)).collect::<Vec<_>>() }),
            ),
            Format::Sarif => terminal::json(&sarif::log(all())),
            Format::Junit => junit::render(
                "clinch plugin validate",
                self.outcomes.iter().map(|outcome| self.suite(outcome)),
            ),
            Format::Github => with_summary(
                all()
                    .map(|(outcome, found)| annotation(outcome, found))
                    .collect(),
                "\n",
            ),
        }
    }

    fn summary(&self) -> String {
        let all = || diagnostics(self.outcomes);
        let errors = all().filter(|(_, found)| found.is_error()).count();
        let failed: Vec<_> = self
            .outcomes
            .iter()
            .filter(|outcome| !outcome.is_ok(self.is_strict))
            .collect();
        let mut summary = format!(
            "Checked {}: {}, {}",
            counted(self.outcomes.len(), "plugin"),
            counted(errors, "error"),
            counted(all().count() - errors, "warning")
        );
        for outcome in failed.iter().filter(|_| self.outcomes.len() > 1) {
            summary += &*format!("\nFailed: {}", terminal::line(&outcome.plugin));
        }
        summary
    }

    fn json(&self, outcome: &Outcome) -> Value {
        let diagnostic = |found: &Diagnostic| {
            let place = found.location.as_ref();
            let mut fields = json!({
                "code": found.code,
                "severity": found.severity,
                "message": found.message,
                "file": place.map(|place| place.file.to_string_lossy()),
                "line": place.map(|place| place.line),
                "column": place.map(|place| place.column),
                "help": found.help,
            });
            if let Some(pointer) = &found.pointer {
                fields["pointer"] = pointer.as_str().into();
            }
            if let Some(runtime) = found.only_in {
                fields["onlyIn"] = json!(runtime);
            }
            fields
        };
        json!({
            "plugin": outcome.plugin,
            "ok": outcome.is_ok(self.is_strict),
            "loadsInCline": outcome.loads.in_both(),
            "loadsIn": outcome.loads,
            "diagnostics": outcome.diagnostics.iter().map(diagnostic).collect::<Vec<_>>(),
            "ignored": outcome.ignored,
            "permissions": outcome.permissions,
        })
    }

    /// Makes one case for each plugin, so that a CI server can follow it from run to run.
    fn suite(&self, outcome: &Outcome) -> TestSuite {
        let (failures, rest): (Vec<_>, Vec<_>) = outcome
            .diagnostics
            .iter()
            .partition(|found| self.is_strict || found.is_error());
        let texts = |all: &[&Diagnostic]| {
            all.iter()
                .map(|found| text(outcome, found, false))
                .collect::<Vec<_>>()
                .join("\n\n")
        };
        let place = failures.first().and_then(|first| first.location.as_ref());
        let case = Case {
            name: outcome.plugin.clone(),
            file: place.map(|place| place.file.display().to_string()),
            line: place.map(|place| place.line),
            time: outcome.time,
            status: failures
                .first()
                .map_or_else(TestCaseStatus::success, |first| {
                    let message = format!("{}: {}", first.code.name(), first.message);
                    junit::failed(&message, &texts(&failures))
                }),
            output: texts(&rest),
        };
        junit::suite(&outcome.plugin, outcome.time, [case])
    }
}

fn diagnostics(outcomes: &[Outcome]) -> impl Iterator<Item = (&Outcome, &Diagnostic)> {
    outcomes.iter().flat_map(|outcome| {
        outcome
            .diagnostics
            .iter()
            .map(move |found| (outcome, found))
    })
}

fn text(outcome: &Outcome, found: &Diagnostic, in_colour: bool) -> String {
    let level = if found.is_error() {
        Level::ERROR
    } else {
        Level::WARNING
    };
    let mut group = Group::with_title(
        level
            .primary_title(report::shortened(&found.message))
            .id(found.code.name()),
    );
    if let Some(place) = &found.location {
        group = report::code_frame(group, place);
    }
    // The files of a source that was fetched go by their paths inside it.
    if outcome.is_fetched || found.location.is_none() {
        group =
            group.element(Level::NOTE.message(terminal::line(&format!("in {}", outcome.plugin))));
    }
    report::rendered(
        group.element(Level::HELP.message(report::shortened(&found.help))),
        in_colour,
    )
}

/// A package hears of the same in a diagnostic.
fn needs_of_loose_file(outcome: &Outcome) -> Option<String> {
    let is_reported = |found: &Diagnostic| found.code == Code::UndeclaredAccess;
    let block =
        (outcome.permissions.as_ref()).filter(|_| !outcome.diagnostics.iter().any(is_reported))?;
    Some(terminal::line(&format!(
        "note: {} needs grants, which a package could ask for under `clinch.permissions`: {block}",
        outcome.plugin
    )))
}

fn annotation(outcome: &Outcome, found: &Diagnostic) -> String {
    let data = |text: &str| {
        terminal::lines(text)
            .replace('%', "%25")
            .replace('\n', "%0A")
    };
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = found.location.as_ref().filter(|_| !outcome.is_fetched);
    let place = place.map(|at| {
        format!(
            "file={},line={},col={},",
            property(&at.file.to_string_lossy()),
            at.line,
            at.column
        )
    });
    let title = property(&format!("{}: {}", outcome.plugin, found.code.name()));
    format!(
        "::{} {}title={title}::{}",
        found.severity,
        place.unwrap_or_default(),
        data(&format!("{}\nhelp: {}", found.message, found.help))
    )
}
