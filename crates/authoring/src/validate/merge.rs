//! Joins what a call showed with what the source had suggested, so that a fault is reported once.

use clinch_base::protocol::Location;
use clinch_base::protocol::facts::Survey;

use super::{Code, Diagnostic};

/// The survey's warnings that say why a line fails.
const CAUSES: [Code; 12] = [
    Code::AbsentInCline,
    Code::BunApi,
    Code::CommonjsGlobal,
    Code::DevDependency,
    Code::HostRequire,
    Code::SyntaxError,
    Code::UnboundThis,
    Code::UndefinedName,
    Code::UnknownHostExport,
    Code::UnresolvedImport,
    Code::UnshippedFile,
    Code::UnsupportedSyntax,
];

pub fn merge(all: &mut Vec<Diagnostic>, seen: Diagnostic, survey: &Survey) {
    let Some(place) = &seen.location else {
        return all.push(seen);
    };
    let is_failure = matches!(
        seen.code,
        Code::HandlerFailed | Code::UnresolvedImport | Code::SyntaxError | Code::AbsentField
    );
    let is_same = |known: &&mut Diagnostic| {
        known.repeats(&seen)
            || is_failure && CAUSES.contains(&known.code) && known.is_on_line_of(place)
            || seen.code == Code::AbsentField
                && known.code == Code::DeadGuard
                && known.is_on_line_of(place)
            || [seen.code, known.code] == [Code::UndefinedResult; 2]
                && is_in_tool(known, place, survey)
            || [seen.code, known.code] == [Code::IgnoredResult, Code::DeadGuard] && !seen.is_error()
    };
    match all.iter_mut().find(is_same) {
        Some(known) if seen.is_error() && !known.is_error() => {
            (known.severity, known.is_after_load) = (seen.severity, true);
            if let Some((_, sequel)) = seen.help.split_once('\n') {
                known.help = format!("{}\n{sequel}", known.help);
            }
        }
        Some(_) => {}
        None => all.push(seen),
    }
}

/// Whether it lies between the `execute` at `start` and the next.
fn is_in_tool(found: &Diagnostic, start: &Location, survey: &Survey) -> bool {
    let after = Location {
        line: start.line + 1,
        ..start.clone()
    };
    let next = survey.key("execute", &after);
    let next = next.filter(|it| it.file == start.file && it.line > start.line);
    let lines = start.line..next.map_or(usize::MAX, |it| it.line);
    (found.location.as_ref()).is_some_and(|it| it.file == start.file && lines.contains(&it.line))
}
