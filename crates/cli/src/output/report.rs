//! Errors, warnings and events, as a person reads them on standard error.

use std::env;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use clinch_base::error::Phase;
use clinch_base::protocol::{Location, Manifest};
use clinch_base::{Error, ErrorKind, Event};
use clinch_store::inventory::Root;
use clinch_store::passed_over;
use serde_json::{Value, json};

use super::format::{from_here, truncated};
use super::terminal::{continued, line};
use super::{remote, terminal};

pub const NO_PLUGINS: &str = "no plugin is installed and enabled; use `clinch plugin install` or `enable`, or name a file or folder with --plugin";

/// The status for wrong usage; clap uses the same.
const USAGE: u8 = 2;

/// The length limit for a message on standard error. The JSON on standard output has all of it.
const MAX_MESSAGE_CHARS: usize = 4000;

pub fn error(error: &Error, verbose: bool) {
    render(diagnostic(Level::ERROR, error, verbose));
}

/// Reports the error that ends a command.
pub fn failure(cause: &Error, verbose: bool) -> ExitCode {
    error(cause, verbose);
    ExitCode::FAILURE
}

/// Reports a command's failure, if any, and returns its exit status. With `as_json`, a failure is
/// on standard output too.
pub fn conclude(outcome: Result<ExitCode, Error>, as_json: bool) -> ExitCode {
    outcome.unwrap_or_else(|cause| {
        error(&cause, false);
        if as_json {
            terminal::print_json_line(&json!({ "error": cause.to_string() }));
        }
        ExitCode::FAILURE
    })
}

/// Returns the exit status of a command, which fails if its work failed or could not be `printed`.
pub fn status(is_ok: bool, printed: ExitCode) -> ExitCode {
    if is_ok { printed } else { ExitCode::FAILURE }
}

/// Reports a mistake in the arguments that clap cannot see.
pub fn misuse(cause: impl Into<String>) -> ExitCode {
    error(&Error::new(ErrorKind::Configuration, cause), false);
    USAGE.into()
}

pub fn warning(error: &Error, verbose: bool) {
    render(diagnostic(Level::WARNING, error, verbose));
}

pub fn warnings(errors: &[Error], verbose: bool) {
    errors.iter().for_each(|error| warning(error, verbose));
}

pub fn note(text: &str) {
    render(Group::with_title(
        Level::NOTE.primary_title(shortened(text)),
    ));
}

/// Warns of what looks like a plugin in these folders and is not loaded. Returns whether there is any.
pub fn passed_over(roots: &[Root]) -> bool {
    let found = passed_over::all(roots);
    found.iter().for_each(|it| warning(&it.to_error(), false));
    !found.is_empty()
}

pub fn event(event: &Event, verbose: bool) {
    if verbose || matches!(event, Event::Warning(_)) {
        terminal::eprint(&event_text(event, verbose, are_messages_in_colour()));
    }
}

pub fn event_text(event: &Event, verbose: bool, in_colour: bool) -> String {
    let (source, text) = match event {
        Event::Warning(error) => {
            return rendered(diagnostic(Level::WARNING, error, verbose), in_colour);
        }
        Event::Output { plugin, line, .. } => (plugin, line.clone()),
        Event::ToolUpdate { tool, update, .. } => (tool, format!("update: {update}")),
        Event::Emitted {
            plugin,
            name,
            payload,
            ..
        } if name == "plugin_log" => (plugin, log_line(payload)),
        Event::Emitted {
            plugin,
            name,
            payload,
            ..
        } => (plugin, format!("event {name}: {payload}")),
        _ => return String::new(),
    };
    line(&format!("[{source}] {text}"))
}

pub fn not_targeted(manifest: &Manifest) -> String {
    let needs = [
        ("--provider", &manifest.provider_ids),
        ("--model", &manifest.model_ids),
    ];
    let needs = needs.iter().filter(|(_, ids)| !ids.is_empty());
    let needs: Vec<_> = needs
        .map(|(flag, ids)| format!("{flag} {}", ids.join(" or ")))
        .collect();
    format!(
        "plugin {:?} applies only with {}",
        manifest.name,
        needs.join(" and ")
    )
}

fn log_line(entry: &Value) -> String {
    let [level, message] = ["level", "message"].map(|key| entry[key].as_str().unwrap_or_default());
    match entry.get("metadata") {
        Some(metadata) => format!("{level}: {message} {metadata}"),
        None => format!("{level}: {message}"),
    }
}

pub fn diagnostic<'a>(level: Level<'a>, error: &Error, verbose: bool) -> Group<'a> {
    let details = error.details();
    let mut group = Group::with_title(level.primary_title(shortened(&error.to_string())));
    if let Some(location) = &details.location {
        group = code_frame(group, location);
    }
    for cause in &details.causes {
        group = group.element(Level::NOTE.message(shortened(&format!("caused by: {cause}"))));
    }
    if let Some(stack) = details.stack.as_ref().filter(|_| verbose) {
        group = group.element(Level::NOTE.message(shortened(stack)));
    }
    if let Some(output) = details.output.as_ref().filter(|_| !verbose) {
        group =
            group.element(Level::NOTE.message(continued(&format!("its last output:\n{output}"))));
    }
    let help = details.help.as_deref().or_else(|| help(error));
    group.elements(help.map(|help| Level::HELP.message(continued(help))))
}

fn help(error: &Error) -> Option<&'static str> {
    match (error.kind(), error.phase()) {
        (_, Some(Phase::Dispose)) => None,
        (ErrorKind::TimedOut, _) => Some("allow it longer with --timeout SECONDS"),
        (ErrorKind::InvalidInput, Some(_)) => Some(
            "`clinch plugin inspect --json` shows the schema, and --no-validate skips the check",
        ),
        _ => None,
    }
}

pub fn code_frame<'a>(group: Group<'a>, location: &Location) -> Group<'a> {
    let path = line(&from_here(&location.file));
    let Some((last, before)) = location.excerpt.split_last() else {
        return group.element(
            Origin::path(path)
                .line(location.line)
                .char_column(location.column),
        );
    };

    let mut units = 0;
    let column = last.char_indices().find_map(|(index, character)| {
        let is_at = units + 1 >= location.column;
        units += character.len_utf16();
        is_at.then_some(index)
    });
    let (head, rest) = last.split_at(column.unwrap_or(last.len()));
    let mut source: String = before.iter().map(|text| line(text) + "\n").collect();
    source += &line(head);
    let start = source.len();
    source += &line(rest);
    let first_line = location
        .line
        .saturating_sub(before.len())
        .min(u32::MAX as usize);
    let snippet = Snippet::source(source)
        .path(path)
        .line_start(first_line)
        .fold(false);
    group.element(snippet.annotation(AnnotationKind::Primary.span(start..start)))
}

pub fn shortened(text: &str) -> String {
    continued(&truncated(text, MAX_MESSAGE_CHARS))
}

pub fn in_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn are_messages_in_colour() -> bool {
    remote::console().map_or_else(|| in_colour(&io::stderr()), |it| it.terminal.is_in_colour)
}

pub fn rendered(group: Group, in_colour: bool) -> String {
    let renderer = if in_colour {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    renderer.render(&[group])
}

fn render(group: Group) {
    terminal::eprint(&rendered(group, are_messages_in_colour()));
}
