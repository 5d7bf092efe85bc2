//! One thing that is wrong with a plugin.

use clinch_base::protocol::Location;
pub use clinch_base::protocol::code::{Code, Severity};
use clinch_base::protocol::facts::{ClineRuntime, Finding};

#[derive(Clone)]
pub struct Diagnostic {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    /// The remedy.
    pub help: String,
    /// The location is absent only if the plugin could not be fetched.
    pub location: Option<Location>,
    /// The JSON pointer into a tool's schema.
    pub pointer: Option<String>,
    /// If set, the plugin has the fault only there.
    pub only_in: Option<ClineRuntime>,
    /// Whether it shows only once the plugin has loaded.
    pub is_after_load: bool,
}

impl Diagnostic {
    pub fn new(
        code: Code,
        location: impl Into<Option<Location>>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self {
            code,
            severity: code.severity(),
            message: message.into(),
            help: help.into(),
            location: location.into(),
            pointer: None,
            only_in: None,
            is_after_load: false,
        }
    }

    pub fn of(finding: Finding, location: Location) -> Self {
        let found = Self {
            only_in: finding.only_in,
            ..Self::new(finding.code, location, finding.message, finding.help)
        };
        found.warning_if(finding.is_mild)
    }

    /// Lowers the severity to a warning, for cases in which the plugin loads anyway.
    pub fn warning_if(self, is_mild: bool) -> Self {
        Self {
            severity: if is_mild {
                Severity::Warning
            } else {
                self.severity
            },
            ..self
        }
    }

    pub fn after_load(self) -> Self {
        Self {
            is_after_load: true,
            ..self
        }
    }

    /// Whether it reports the same fault as `other`.
    pub fn repeats(&self, other: &Self) -> bool {
        let is_there = other
            .location
            .as_ref()
            .is_some_and(|it| self.is_on_line_of(it));
        let is_alike = self.message == other.message;
        self.code == other.code
            && match self.code {
                Code::AbsentField | Code::UnknownName | Code::UnappliedDefault => {
                    is_there && is_alike
                }
                // The line of a result is known only from the source.
                Code::DeadGuard | Code::IgnoredResult => is_there || is_alike,
                _ => is_there,
            }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn is_on_line_of(&self, other: &Location) -> bool {
        self.location
            .as_ref()
            .is_some_and(|own| (&own.file, own.line) == (&other.file, other.line))
    }
}
