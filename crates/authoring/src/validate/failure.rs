//! Works out why an entry did not load, and whether it would have in Cline.

use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::protocol::facts::Survey;
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::{Access, Permission};

use super::packed_plugin::PackedPlugin;
use super::{Code, Diagnostic, Severity, accesses};

/// What Cline allows a `setup`. It allows the import and `setup` together twice that, so an import
/// that stays within it is safe too.
pub const LIMIT: Duration = Duration::from_secs(4);

/// The codes that explain a load which fails on an import.
const IMPORT_CODES: [Code; 6] = [
    Code::SyntaxError,
    Code::UnsupportedSyntax,
    Code::UnresolvedImport,
    Code::DevDependency,
    Code::UnshippedFile,
    Code::UnknownHostExport,
];

/// A load that has failed, and what was seen of it.
pub struct Failure<'a> {
    pub error: &'a Error,
    pub accesses: &'a [Access],
    pub survey: &'a Survey,
    pub packed: &'a PackedPlugin,
}

impl Failure<'_> {
    /// `None` if something that has been `found` explains the failure; that is then an error.
    pub fn explain(&self, found: &mut [Diagnostic]) -> Option<Diagnostic> {
        let details = self.error.details();
        let phase = self.error.phase().unwrap_or(&Phase::Load);
        if self.error.kind() == ErrorKind::TimedOut {
            return Some(slow(phase, self.survey));
        }
        if let Some(other) = found.iter_mut().find(|other| self.is_due_to(other)) {
            other.severity = Severity::Error;
            return None;
        }

        let in_setup = *phase == Phase::Setup;
        let place = details.location.clone().unwrap_or_else(|| match in_setup {
            true => self.survey.field("setup", None),
            false => self.survey.export(),
        });
        let mut omitted = self.packed.omitted.keys();
        if let Some(file) =
            omitted.find(|file| details.cause.contains(&format!("{}'", file.display())))
        {
            return self.packed.unshipped(file, place);
        }

        let parts = [&details.cause]
            .into_iter()
            .chain(&details.causes)
            .chain(&details.output);
        let cause = parts.map(String::as_str).collect::<Vec<_>>().join(": ");
        Some(if self.is_syntax_error() {
            let message = cause
                .rsplit_once(" (file:///")
                .map_or(&*cause, |(message, _)| message);
            Diagnostic::new(Code::SyntaxError, place, message, "correct the code there")
        } else if let Some(help) = self.excuse(&cause) {
            let message = format!("it does not load here, and may in Cline: {cause}");
            Diagnostic::new(Code::NotChecked, place, message, help)
        } else if self.is_unresolved() {
            let help = "see that it is in the package, or among its `dependencies`";
            Diagnostic::new(Code::UnresolvedImport, place, cause, help)
        } else if in_setup {
            let message = format!("`setup` fails: {cause}");
            Diagnostic::new(Code::SetupFailed, place, message, self.remedy())
        } else {
            let message = format!("importing the plugin fails: {cause}");
            Diagnostic::new(Code::LoadFailed, place, message, self.remedy())
        })
    }

    fn stack(&self) -> &str {
        self.error.details().stack.as_deref().unwrap_or_default()
    }

    /// `JSON.parse` throws a `SyntaxError` too, and gives no place in its message.
    fn is_syntax_error(&self) -> bool {
        self.stack().starts_with("SyntaxError") && self.error.details().cause.contains(" (file:///")
    }

    fn is_unresolved(&self) -> bool {
        let cause = &self.error.details().cause;
        cause.starts_with("Cannot find ") || cause.starts_with("[ERR_")
    }

    fn is_due_to(&self, other: &Diagnostic) -> bool {
        let place = self.error.details().location.as_ref();
        IMPORT_CODES.contains(&other.code)
            && (place.is_some_and(|place| other.is_on_line_of(place))
                || other.is_error() && (self.is_syntax_error() || self.is_unresolved()))
    }

    /// What to try, if the fault may lie with clinch or the confinement.
    fn excuse(&self, cause: &str) -> Option<&'static str> {
        let was_refused = self.accesses.iter().any(|access| {
            access.verdict.is_refusal() && !matches!(access.permission, Permission::Env(_))
        });
        let is_in_dependency = self.stack().contains("/node_modules/") || self.is_unresolved();
        if cause.contains("is not provided by clinch") {
            Some("try it in Cline, which has that export")
        } else if is_in_dependency && !self.packed.skipped_scripts().is_empty() {
            Some("it may need an install script; add --allow-scripts to run those")
        } else if was_refused && !self.is_unresolved() {
            Some(
                "it may need what it was refused; have it cope, or grant that with an --allow flag",
            )
        } else {
            None
        }
    }

    fn remedy(&self) -> String {
        let names = accesses::missing_variables(self.accesses, self.survey).join(", ");
        if names.is_empty() {
            return "correct it, or catch the error and report it when a tool is called".to_owned();
        }
        format!(
            "it found no {names}; check for that when a tool is called, or pass it with --allow-env"
        )
    }
}

pub fn slow(phase: &Phase, survey: &Survey) -> Diagnostic {
    let (code, what, place) = match phase {
        Phase::Setup => (Code::SlowSetup, "`setup`", survey.field("setup", None)),
        _ => (Code::SlowImport, "importing the plugin", survey.export()),
    };
    let message = format!(
        "{what} takes longer than Cline's limit of {} s",
        LIMIT.as_secs()
    );
    Diagnostic::new(
        code,
        place,
        message,
        "put off the slow work until a tool or a hook needs it",
    )
}
