//! A test run's coverage, as a table and in lcov's format.

use std::collections::HashSet;
use std::path::Path;

use clinch_authoring::testing::coverage::{Counts, Coverage, Share};
use clinch_base::protocol::coverage::Point;
use clinch_base::{Error, ErrorKind};

use crate::output::format::{from_here, truncated};
use crate::output::terminal::line;

const MAX_MISSED_CHARS: usize = 60;

pub fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    let number = number.filter(|number| (0.0..=100.0).contains(number));
    number.ok_or("give a percentage, from 0 to 100")
}

pub fn table(coverage: &Coverage) -> String {
    let row = |name: String, shares: [Share; 3], missed: String| (name, shares.map(shown), missed);
    let headings = ["Lines", "Functions", "Branches"].map(str::to_owned);
    let mut rows = vec![("Coverage".to_owned(), headings, "Lines not run".to_owned())];
    for (file, counts) in &coverage.0 {
        let name = line(&format!("  {}", from_here(file)));
        rows.push(row(name, counts.shares(), missed(counts)));
    }
    rows.push(row("Total".to_owned(), coverage.shares(), String::new()));
    let width = rows.iter().map(|(name, ..)| name.chars().count()).max();
    let width = width.unwrap_or_default();
    let lines = rows
        .iter()
        .map(|(name, [lines, functions, branches], missed)| {
            let text =
                format!("{name:width$}  {lines:>6}  {functions:>9}  {branches:>8}  {missed}");
            text.trim_end().to_owned()
        });
    lines.collect::<Vec<_>>().join("\n")
}

/// Fails if too few of the lines have run.
pub fn check(coverage: &Coverage, minimum: f64) -> Result<(), Error> {
    let [lines, ..] = coverage.shares();
    let cause = match lines.found {
        0 if minimum > 0.0 => "no plugin's source was found to measure".to_owned(),
        _ if lines.percent() >= minimum => return Ok(()),
        _ => format!("the tests ran {} of the lines", shown(lines)),
    };
    let cause = format!("{cause}, and --min-coverage asks for {minimum}%");
    Err(Error::new(ErrorKind::Refused, cause))
}

pub fn lcov(coverage: &Coverage) -> String {
    let records = coverage.0.iter();
    Vec::from_iter(records.map(|(file, counts)| record(file, counts))).join("\n")
}

fn record(file: &Path, counts: &Counts) -> String {
    let [lines, functions, branches] = counts.shares();
    let mut rows = vec!["TN:".to_owned(), format!("SF:{}", line(&from_here(file)))];
    let (mut names, mut calls) = (HashSet::new(), Vec::new());
    for (point, name, count) in counts.functions() {
        // A function is known by its name alone.
        let mut name = line(name).replace(',', "_");
        if name.is_empty() || !names.insert(name.clone()) {
            name = format!("{name}@{}:{}", point.line, point.column);
        }
        rows.push(format!("FN:{},{name}", point.line));
        calls.push(format!("FNDA:{count},{name}"));
    }
    rows.extend(calls);
    rows.push(format!("FNF:{}\nFNH:{}", functions.found, functions.hit));
    let branch = |(point, number, count): (&Point, _, _)| {
        format!("BRDA:{},{},{number},{count}", point.line, point.column)
    };
    rows.extend(counts.branches().map(branch));
    rows.push(format!("BRF:{}\nBRH:{}", branches.found, branches.hit));
    let counted = counts.lines().into_iter();
    rows.extend(counted.map(|(line, count)| format!("DA:{line},{count}")));
    rows.push(format!("LF:{}\nLH:{}", lines.found, lines.hit));
    rows.join("\n") + "\nend_of_record"
}

/// It is rounded down, so that 100% means all.
fn shown(share: Share) -> String {
    format!("{:.1}%", (share.percent() * 10.0).floor() / 10.0)
}

fn missed(counts: &Counts) -> String {
    let lines = Vec::from_iter(counts.lines());
    let runs = lines.chunk_by(|(_, a), (_, b)| (*a == 0) == (*b == 0));
    let ranges = runs.filter_map(|run| match run {
        [(only, 0)] => Some(only.to_string()),
        [(first, 0), .., (last, _)] => Some(format!("{first}-{last}")),
        _ => None,
    });
    truncated(&ranges.collect::<Vec<_>>().join(", "), MAX_MISSED_CHARS).into_owned()
}
