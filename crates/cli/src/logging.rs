//! `CLINCH_LOG`: a trace of what clinch does, on standard error.

use std::{env, io};

use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::Uptime;
use tracing_subscriber::prelude::*;

use crate::output::{report, terminal};

const VARIABLE: &str = "CLINCH_LOG";

/// Without the variable no subscriber is set, and a span costs one comparison.
pub fn init() {
    let Some(value) = env::var(VARIABLE).ok().filter(|value| !value.is_empty()) else {
        return;
    };
    let Some(targets) = parse(&value) else {
        return report::note(&format!(
            "{VARIABLE} is ignored; set it to a level, such as info or debug, or to a list such as clinch_host=debug"
        ));
    };
    // Libraries trace whole requests, with their headers, so only our own crates are heard.
    let own = filter_fn(|metadata| metadata.target().starts_with("clinch"));
    let layer = tracing_subscriber::fmt::layer()
        .with_timer(Uptime::default())
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(|| Stderr);
    tracing_subscriber::registry()
        .with(layer.with_filter(own.and(targets)))
        .init();
}

/// `Targets` takes any word for the name of a target, so a misspelt level would show nothing.
fn parse(value: &str) -> Option<Targets> {
    let targets: Targets = value.parse().ok()?;
    let is_ours = targets
        .iter()
        .all(|(target, _)| target.starts_with("clinch"));
    is_ours.then_some(targets)
}

/// Takes one line at a time, in which the names that plugins chose must stay text.
struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        terminal::eprint(&terminal::line(String::from_utf8_lossy(line).trim_end()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
