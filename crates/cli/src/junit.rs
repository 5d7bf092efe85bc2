//! JUnit XML, in the dialect that CI servers share.

use std::io;
use std::time::Duration;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::terminal;

pub struct Suite {
    pub name: String,
    pub time: Duration,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub time: Duration,
    pub status: Status,
    pub output: String,
}

pub enum Status {
    Passed,
    Skipped(String),
    Failed { message: String, details: String },
}

pub fn render(name: &str, suites: &[Suite]) -> String {
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    let mut write = || {
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        let totals = totals(name, suites);
        writer
            .create_element("testsuites")
            .with_attributes(pairs(&totals))
            .write_inner_content(|writer| {
                suites
                    .iter()
                    .try_for_each(|suite| write_suite(writer, suite))
            })
            .map(drop)
    };
    write().expect("writing to memory does not fail");
    String::from_utf8_lossy(&writer.into_inner()).into_owned()
}

type Attributes = Vec<(&'static str, String)>;

fn pairs(attributes: &Attributes) -> impl Iterator<Item = (&str, &str)> {
    attributes
        .iter()
        .map(|(name, value)| (*name, value.as_str()))
}

fn totals(name: &str, suites: &[Suite]) -> Attributes {
    let count = |test: fn(&Status) -> bool| {
        suites
            .iter()
            .flat_map(|suite| &suite.cases)
            .filter(|case| test(&case.status))
            .count()
            .to_string()
    };
    vec![
        ("name", line(name)),
        ("tests", count(|_| true)),
        (
            "failures",
            count(|status| matches!(status, Status::Failed { .. })),
        ),
        ("errors", "0".to_owned()),
        (
            "skipped",
            count(|status| matches!(status, Status::Skipped(_))),
        ),
        ("time", seconds(suites.iter().map(|suite| suite.time).sum())),
    ]
}

fn write_suite(writer: &mut Writer<Vec<u8>>, suite: &Suite) -> io::Result<()> {
    let totals = totals(&suite.name, std::slice::from_ref(suite));
    let element = writer
        .create_element("testsuite")
        .with_attributes(pairs(&totals));
    element
        .write_inner_content(|writer| {
            suite
                .cases
                .iter()
                .try_for_each(|case| write_case(writer, &suite.name, case))
        })
        .map(drop)
}

fn write_case(writer: &mut Writer<Vec<u8>>, suite: &str, case: &Case) -> io::Result<()> {
    let mut attributes = vec![
        ("name", line(&case.name)),
        ("classname", line(suite)),
        ("time", seconds(case.time)),
    ];
    attributes.extend(case.file.as_ref().map(|file| ("file", line(file))));
    attributes.extend(case.line.map(|number| ("line", number.to_string())));
    let element = writer
        .create_element("testcase")
        .with_attributes(pairs(&attributes));
    if matches!(case.status, Status::Passed) && case.output.is_empty() {
        return element.write_empty().map(drop);
    }
    element
        .write_inner_content(|writer| {
            match &case.status {
                Status::Passed => {}
                Status::Skipped(reason) => drop(
                    writer
                        .create_element("skipped")
                        .with_attribute(("message", &*line(reason)))
                        .write_empty()?,
                ),
                Status::Failed { message, details } => {
                    let failure = writer.create_element("failure").with_attribute((
                        "message",
                        &*line(message.lines().next().unwrap_or_default()),
                    ));
                    failure.write_text_content(BytesText::new(&lines(details)))?;
                }
            }
            if !case.output.is_empty() {
                writer
                    .create_element("system-out")
                    .write_text_content(BytesText::new(&lines(&case.output)))?;
            }
            Ok(())
        })
        .map(drop)
}

fn seconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}

/// XML has no way to write these, nor most control characters.
const NOT_XML: [char; 2] = ['\u{fffe}', '\u{ffff}'];

fn line(text: &str) -> String {
    terminal::line(text).replace(NOT_XML, "\u{fffd}")
}

fn lines(text: &str) -> String {
    terminal::lines(text).replace(NOT_XML, "\u{fffd}")
}
