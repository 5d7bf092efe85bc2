//! Builds JUnit reports from text that plugins wrote.

use std::time::Duration;

use clinch_base::text;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite, XmlString};

pub struct Case {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub time: Duration,
    pub status: TestCaseStatus,
    pub output: String,
}

pub fn failed(message: &str, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_message(line(message.lines().next().unwrap_or_default()));
    status.set_description(lines(details));
    status
}

pub fn skipped(reason: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(line(reason));
    status
}

pub fn suite(name: &str, time: Duration, cases: impl IntoIterator<Item = Case>) -> TestSuite {
    let mut suite = TestSuite::new(line(name));
    suite.set_time(time);
    for case in cases {
        let mut test = TestCase::new(line(&case.name), case.status);
        test.set_classname(line(name)).set_time(case.time);
        let number = case.line.map(|number| number.to_string());
        for (key, value) in [("file", case.file), ("line", number)] {
            test.extra.extend(value.map(|it| (key.into(), line(&it))));
        }
        test.system_out = (!case.output.is_empty()).then(|| lines(&case.output));
        suite.add_test_case(test);
    }
    suite
}

pub fn render(name: &str, suites: impl IntoIterator<Item = TestSuite>) -> String {
    let mut report = Report::new(name);
    report.add_test_suites(suites);
    report.set_time(report.test_suites.iter().filter_map(|it| it.time).sum());
    let xml = report.to_string().expect("writing to memory does not fail");
    xml.trim_end().to_owned()
}

fn line(raw: &str) -> XmlString {
    xml(&text::line(raw))
}

fn lines(raw: &str) -> XmlString {
    xml(&text::lines(raw))
}

/// XML cannot hold U+FFFE or U+FFFF, and `XmlString` would drop a tab and so join two words.
fn xml(escaped: &str) -> XmlString {
    let valid = escaped.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    valid.replace('\t', "    ").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_and_not_dropped() {
        let shown = lines("a\tb\u{1b}[31m\u{ffff}\r\nc");
        assert_eq!(shown.as_str(), "a    b\\u001b[31m\u{fffd}\nc");
    }
}
