//! Works out why an entry did not load, and whether it would have in Cline.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::files::absolute;
use clinch_base::protocol::facts::{ClineRuntime, Survey, package_name};
use clinch_base::protocol::{Location, Reason};
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::{Access, Permission};

use super::imports::is_path;
use super::packed_plugin::PackedPlugin;
use super::{Code, Diagnostic, Severity, accesses};

/// Cline's time limit for `setup`. It allows twice this for the import and `setup` together, so an
/// import within this limit is safe too.
pub const SETUP_LIMIT: Duration = Duration::from_secs(4);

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
pub struct LoadFailure<'a> {
    pub error: &'a Error,
    pub accesses: &'a [Access],
    pub survey: &'a Survey,
    pub packed: &'a PackedPlugin,
}

impl LoadFailure<'_> {
    /// Gives what has to be added to the diagnostics `found`. If one of those explains the failure,
    /// it is made an error.
    pub fn explain(&self, found: &mut [Diagnostic]) -> Vec<Diagnostic> {
        let phase = self.error.phase().unwrap_or(&Phase::Load);
        if self.error.kind() == ErrorKind::TimedOut {
            return vec![too_slow(phase, self.survey)];
        }
        let place = self.error.details().location.clone();
        let place = place.unwrap_or_else(|| match phase {
            Phase::Setup => self.survey.field("setup", None),
            _ => self.survey.export(),
        });
        let causes = found.iter_mut().filter(|other| self.is_due_to(other));
        if let Some(cause) = causes.min_by_key(|cause| cause.only_in.is_some()) {
            cause.severity = Severity::Error;
            return Vec::from_iter(
                cause
                    .only_in
                    .map(|runtime| unchecked_beside(runtime, place)),
            );
        }
        let needs_bun = (found.iter()).any(|other| other.code == Code::BunApi && other.is_error());
        let cause = match self.reason() {
            Some(Reason::BunApi) if needs_bun => None,
            Some(Reason::BunApi) => Some(Diagnostic {
                severity: Severity::Error,
                ..bun_api(place.clone())
            }),
            // It ran with stand-ins for Bun's values, which may be what it failed on.
            None if needs_bun => None,
            _ => return vec![self.diagnose(phase, place)],
        };
        let mut unchecked = unchecked_beside(ClineRuntime::Sdk, place);
        unchecked.message += &format!(": {}", self.cause());
        cause.into_iter().chain([unchecked]).collect()
    }

    fn diagnose(&self, phase: &Phase, place: Location) -> Diagnostic {
        let in_setup = *phase == Phase::Setup;
        let unshipped = self
            .missing_file()
            .and_then(|file| self.packed.unshipped(&file, place.clone()));
        if let Some(unshipped) = unshipped {
            return unshipped;
        }

        let cause = self.cause();
        let (code, message, help) = match (self.reason(), self.excuse()) {
            (Some(Reason::SyntaxError { description }), _) => (
                Code::SyntaxError,
                description.clone(),
                "correct the code there".to_owned(),
            ),
            (_, Some(help)) => {
                let message = format!("it does not load here, and may in Cline: {cause}");
                (Code::NotChecked, message, help.to_owned())
            }
            (Some(Reason::UnresolvedImport { .. }), _) => {
                let help = "see that it is in the package, or among its `dependencies`";
                (Code::UnresolvedImport, cause, help.to_owned())
            }
            _ if in_setup => (
                Code::SetupFailed,
                format!("`setup` fails: {cause}"),
                self.remedy(),
            ),
            _ => (
                Code::LoadFailed,
                format!("importing the plugin fails: {cause}"),
                self.remedy(),
            ),
        };
        Diagnostic::new(code, place, message, help)
    }

    fn cause(&self) -> String {
        let details = self.error.details();
        let parts = [&details.cause]
            .into_iter()
            .chain(&details.causes)
            .chain(&details.output);
        parts.map(String::as_str).collect::<Vec<_>>().join(": ")
    }

    fn reason(&self) -> Option<&Reason> {
        self.error.details().diagnosis.reason.as_ref()
    }

    /// The file that the plugin tried to read or import, and did not find.
    fn missing_file(&self) -> Option<PathBuf> {
        match self.reason()? {
            Reason::MissingFile { path } => Some(absolute(path)),
            Reason::UnresolvedImport {
                specifier,
                importer,
            } if is_path(specifier) => {
                let path = absolute(&importer.as_ref()?.with_file_name(specifier));
                Some(self.packed.find_in_original(&path).unwrap_or(path))
            }
            _ => None,
        }
    }

    /// Whether a diagnostic from the survey already reports this failure.
    fn is_due_to(&self, other: &Diagnostic) -> bool {
        let place = self.error.details().location.as_ref();
        let is_import_failure = matches!(
            self.reason(),
            Some(Reason::SyntaxError { .. } | Reason::UnresolvedImport { .. })
        );
        let is_on_line = place.is_some_and(|place| other.is_on_line_of(place));
        match other.code {
            Code::BunApi if matches!(self.reason(), Some(Reason::BunApi)) => {
                is_on_line && other.only_in != Some(ClineRuntime::Cli)
            }
            // Our runtime may lack it as well.
            Code::BunApi | Code::NodeApi => {
                is_on_line && other.is_error() && self.reason().is_none()
            }
            code => {
                IMPORT_CODES.contains(&code)
                    && (is_on_line || other.is_error() && is_import_failure)
            }
        }
    }

    /// Says what to try, if the fault may lie with clinch or the confinement.
    fn excuse(&self) -> Option<&'static str> {
        let was_refused = self.accesses.iter().any(|access| {
            access.verdict.is_refusal() && !matches!(access.permission, Permission::Env(_))
        });
        let mut unbuilt = self.packed.skipped_dependency_scripts();
        match self.reason() {
            Some(Reason::UnprovidedExport) => Some("try it in Cline, which has that export"),
            _ if unbuilt.any(|script| self.arose_in(&script.folder)) => {
                Some("it may need an install script; add --allow-scripts to run those")
            }
            Some(Reason::UnresolvedImport { .. }) => None,
            _ => was_refused.then_some(
                "it may need what it was refused; have it cope, or grant that with an --allow flag",
            ),
        }
    }

    /// Whether the dependency in `package` threw the error, or lacks what was asked of it.
    fn arose_in(&self, package: &Path) -> bool {
        // A dependency may throw through a helper, but does not answer for the plugin's callbacks.
        let stack = self.error.details().diagnosis.stack_files.iter();
        let mut throwers = stack.take_while(|file| !belongs_to(file, &self.packed.folder));
        let concerns_import = match self.reason() {
            Some(Reason::UnresolvedImport {
                specifier,
                importer,
            }) => {
                importer
                    .as_ref()
                    .is_some_and(|importer| belongs_to(importer, package))
                    || package.ends_with(Path::new("node_modules").join(package_name(specifier)))
            }
            _ => false,
        };
        concerns_import
            || throwers.any(|file| belongs_to(file, package))
            || self
                .missing_file()
                .is_some_and(|file| belongs_to(&file, package))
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

/// Whether the file is part of that package, and not of one that is installed inside it.
fn belongs_to(file: &Path, package: &Path) -> bool {
    file.strip_prefix(package)
        .is_ok_and(|inner| !inner.iter().any(|name| name == "node_modules"))
}

/// The load has stopped at a fault of one runtime's, so the other may have got further.
fn unchecked_beside(runtime: ClineRuntime, place: Location) -> Diagnostic {
    let (other, name) = match runtime {
        ClineRuntime::Sdk => (ClineRuntime::Cli, "CLI"),
        ClineRuntime::Cli => (ClineRuntime::Sdk, "SDK"),
    };
    let message = format!(
        "clinch cannot run the plugin past this, so whether it loads in Cline's {name} is not known"
    );
    let help = format!("try it in Cline's {name}, or make it work in both");
    Diagnostic {
        only_in: Some(other),
        ..Diagnostic::new(Code::NotChecked, place, message, help)
    }
}

/// For a use of Bun that the survey has not seen, such as one in a dependency.
pub fn bun_api(place: Location) -> Diagnostic {
    let found = Diagnostic::new(
        Code::BunApi,
        place,
        "this needs Bun, so it works in Cline's CLI and not in its SDK",
        "use Node's API, which both have, or test `typeof Bun` first",
    );
    Diagnostic {
        only_in: Some(ClineRuntime::Sdk),
        ..found.warning_if(true)
    }
}

pub fn too_slow(phase: &Phase, survey: &Survey) -> Diagnostic {
    let (code, what, place) = match phase {
        Phase::Setup => (Code::SlowSetup, "`setup`", survey.field("setup", None)),
        _ => (Code::SlowImport, "importing the plugin", survey.export()),
    };
    let message = format!(
        "{what} takes longer than Cline's limit of {} s",
        SETUP_LIMIT.as_secs()
    );
    Diagnostic::new(
        code,
        place,
        message,
        "put off the slow work until a tool or a hook needs it",
    )
}
