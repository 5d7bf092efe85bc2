//! A test run's results, as text and as JUnit XML.

use std::io;
use std::time::Duration;

use annotate_snippets::Level;
use clinch_authoring::testing::{FileReport, Test};
use clinch_base::{ErrorKind, Event};
use quick_junit::TestCaseStatus;

use crate::output::format::{counted, from_here};
use crate::output::junit::Case;
use crate::output::terminal::line;
use crate::output::{junit, report};

/// Returns a line for each test, or `None` if the filters left none.
pub fn listing(file: &FileReport) -> Option<String> {
    let entry = |test: &Test| {
        line(&match &test.skipped {
            Some(reason) if reason.is_empty() => format!("  skip  {}", name(test)),
            Some(reason) => format!("  skip  {} ({reason})", name(test)),
            None => format!(
                "  {}  {} ({} ms)",
                if test.failures.is_empty() {
                    "ok  "
                } else {
                    "FAIL"
                },
                name(test),
                test.time.as_millis()
            ),
        })
    };
    let lines: Vec<_> = file.tests.iter().map(entry).collect();
    // The heading starts with a word of ours, since a file's name could pass for a command to a CI
    // runner.
    (!lines.is_empty()).then(|| {
        format!(
            "{}\n{}\n",
            line(&format!("Ran {}", from_here(&file.file))),
            lines.join("\n")
        )
    })
}

/// Returns each failure in full, and the totals.
pub fn conclusion(files: &[FileReport], time: Duration, verbose: bool) -> String {
    let tests = || {
        files
            .iter()
            .flat_map(|file| file.tests.iter().map(move |test| (file, test)))
    };
    let describe = |(file, test): (&FileReport, &Test)| {
        let in_colour = report::in_colour(&io::stdout());
        // With --verbose the output has been shown already.
        let parts = [
            line(&format!("FAIL {} > {}", from_here(&file.file), name(test))),
            failures(test, verbose, in_colour),
            if verbose { String::new() } else { output(test) },
        ];
        parts.join("\n").trim_end().to_owned()
    };
    let mut parts: Vec<_> = tests()
        .filter(|(_, test)| !test.failures.is_empty())
        .map(describe)
        .collect();
    let (failed, skipped) = (
        parts.len(),
        tests().filter(|(_, test)| test.skipped.is_some()).count(),
    );
    let passed = tests().count() - failed - skipped;
    parts.push(format!(
        "{passed} passed, {failed} failed, {skipped} skipped, in {} ({:.2} s)",
        counted(files.len(), "file"),
        time.as_secs_f64()
    ));
    parts.join("\n\n")
}

pub fn junit(files: &[FileReport]) -> String {
    let case = |file: &FileReport, test: &Test| Case {
        name: name(test).to_owned(),
        file: Some(from_here(&file.file)),
        line: test.line,
        time: test.time,
        status: match (test.failures.first(), &test.skipped) {
            (Some(first), _) => junit::failed(&first.to_string(), &failures(test, true, false)),
            (None, Some(reason)) => junit::skipped(reason),
            (None, None) => TestCaseStatus::success(),
        },
        output: output(test),
    };
    let suite = |file: &FileReport| {
        let cases = file.tests.iter().map(|test| case(file, test));
        junit::suite(&from_here(&file.file), file.time, cases)
    };
    junit::render("clinch plugin test", files.iter().map(suite))
}

fn name(test: &Test) -> &str {
    if test.name.is_empty() {
        "(the file itself)"
    } else {
        &test.name
    }
}

fn failures(test: &Test, verbose: bool, in_colour: bool) -> String {
    let texts = test
        .failures
        .iter()
        .map(|error| report::rendered(report::diagnostic(Level::ERROR, error, verbose), in_colour));
    texts.collect::<Vec<_>>().join("\n")
}

fn output(test: &Test) -> String {
    let is_gap = |event: &&Event| matches!(event, Event::Warning(error) if error.kind() == ErrorKind::Unenforced);
    let texts = test
        .output
        .iter()
        .filter(|event| !is_gap(event))
        .map(|event| report::event_text(event, false, false));
    texts.collect::<Vec<_>>().join("\n")
}
