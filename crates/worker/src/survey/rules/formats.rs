//! Judges imports of files that are not modules. Node imports none, and Bun those of some types.

use std::path::Path;

use clinch_base::imports;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::{ClineRuntime, Finding};

use super::runtimes::only_in;
use crate::survey::file::{SurveyedFile, is_code};
use crate::survey::sites::{ImportKind, Origin, Reference, Usage};
use crate::survey::surveyor::Surveyor;

const READ_IT: &str = "read it with `readFileSync(new URL(path, import.meta.url), \"utf8\")`";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Code or JSON.
    Module,
    /// Bun makes a string of it; of Markdown, that is HTML.
    Text,
    /// Bun parses or compiles it.
    Parsed,
    /// Bun takes it for JavaScript, unless it is told that it is text.
    Unknown,
}

impl Format {
    pub fn of(file: &Path) -> Self {
        match file.extension().map(|extension| extension.to_str()) {
            Some(Some("md" | "markdown" | "txt" | "text")) => Self::Text,
            Some(Some(
                "css" | "html" | "json5" | "jsonc" | "jsx" | "sh" | "toml" | "xml" | "yaml" | "yml",
            )) => Self::Parsed,
            Some(_) if !(is_code(file) || imports::is_code(file) || imports::is_json(file)) => {
                Self::Unknown
            }
            _ => Self::Module,
        }
    }
}

impl Surveyor<'_> {
    pub(super) fn check_format(
        &self,
        surveyed: &SurveyedFile,
        specifier: &str,
        how: &ImportKind,
    ) -> Option<Finding> {
        let format = Format::of(&surveyed.path_of(specifier)?);
        let asks_for_text =
            matches!(how, ImportKind::Static { kind: Some(kind) } if kind != "json");
        if format == Format::Module && !asks_for_text {
            return None;
        }
        let unsupported = |message| Finding::new(Code::UnsupportedSyntax, message, READ_IT);
        let message = format!("only Bun can import {specifier:?}");
        let needs_bun = Finding::new(Code::BunApi, message, READ_IT);
        // Cline's compiler drops an import's attributes.
        let is_heeded = asks_for_text && self.is_native(surveyed, ClineRuntime::Cli);
        Some(match format {
            _ if is_heeded => only_in(ClineRuntime::Sdk, needs_bun),
            Format::Module => unsupported(format!(
                "Cline ignores the `type` of this import, and loads {specifier:?} as a module"
            ))
            .mild(),
            Format::Unknown => unsupported(format!(
                "neither Cline's CLI nor its SDK can import {specifier:?}"
            )),
            _ if asks_for_text
                || format == Format::Text && !self.is_native(surveyed, ClineRuntime::Cli) =>
            {
                Finding {
                    message: format!(
                        "{}, so Cline's SDK fails here; its CLI goes on, but with an object in place of the text",
                        needs_bun.message
                    ),
                    only_in: Some(ClineRuntime::Sdk),
                    ..needs_bun
                }
            }
            Format::Parsed if specifier.ends_with(".jsx") => Finding {
                help: "compile it before you ship it".to_owned(),
                ..only_in(ClineRuntime::Sdk, needs_bun)
            },
            _ => only_in(ClineRuntime::Sdk, needs_bun),
        })
    }

    /// Finds a string's method being called on the object that the CLI gives for a text.
    pub(super) fn check_text(
        &self,
        surveyed: &SurveyedFile,
        reference: &Reference,
        usage: Usage,
    ) -> Option<Finding> {
        let (specifier, [first, method]) = (&reference.specifier, &reference.path[..]) else {
            return None;
        };
        let throws = matches!(usage, Usage::Called(_))
            && reference.origin != Origin::Direct
            && first == "default"
            && Format::of(&surveyed.path_of(specifier)?) == Format::Text
            && !self.is_native(surveyed, ClineRuntime::Cli);
        throws.then(|| {
            let message = format!(
                "in Cline's CLI the import of {specifier:?} is an object, which has no `{method}`"
            );
            Finding {
                only_in: Some(ClineRuntime::Cli),
                ..Finding::new(Code::BunApi, message, READ_IT)
            }
        })
    }
}
