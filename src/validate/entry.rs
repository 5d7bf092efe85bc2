//! Surveys one entry and really loads it, confined, against Cline's time limits.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::contributions::Contributions;
use super::shipment::Shipment;
use super::{Code, Diagnostic, Severity, accesses, imports};
use crate::error::Phase;
use crate::files::{At, real_path};
use crate::permissions::{Access, Permission};
use crate::protocol::facts::{Finding, Imported, SetUp, Survey, Target, package_name};
use crate::protocol::{Location, Request};
use crate::supervisor::{Probe, Trial};
use crate::{Error, ErrorKind, SessionOptions};

/// Cline's, for each of import and setup. It cuts a `setup` short at that, and an import only when
/// the two together have taken twice as long.
const LIMIT: Duration = Duration::from_secs(4);
const SURVEY_LIMIT: Duration = Duration::from_secs(120);

/// The codes that explain a load which fails on an import.
const IMPORT_CODES: [Code; 6] = [
    Code::SyntaxError,
    Code::UnsupportedSyntax,
    Code::UnresolvedImport,
    Code::DevDependency,
    Code::UnshippedFile,
    Code::UnknownHostExport,
];

/// What has been learnt of a package's entries so far.
#[derive(Default)]
pub struct Examination {
    pub found: Vec<Diagnostic>,
    pub contributions: Contributions,
    /// The `@cline` packages that are imported.
    pub host_packages: BTreeSet<String>,
    /// Some entry has not been set up, so not all of the tools are known.
    pub is_partial: bool,
    pub export: Option<Location>,
}

impl Examination {
    /// Fails only if this machine is at fault. `scratch` is for the workspace.
    pub async fn add(
        &mut self,
        entry: &Path,
        shipment: &Shipment,
        options: &SessionOptions,
        scratch: &Path,
    ) -> Result<(), Error> {
        let folder = TempDir::with_prefix_in("workspace-", scratch).at(scratch)?;
        let workspace = real_path(folder.path());
        let accesses = Arc::new(Mutex::new(Vec::new()));
        let seen = accesses.clone();
        let options = (options.clone().workspace(&workspace))
            .trial(Trial::new(shipment.owner.clone(), &workspace))
            .observe(true, move |sighting| {
                seen.lock().unwrap().push(sighting.access)
            });
        let probe = Probe::start(options.supervisor("validate")?, entry)?;

        let (first, mut survey) = (self.found.len(), Survey::default());
        let outcome = self.load(&probe, shipment, &mut survey).await;
        probe.end().await;
        let accesses = take(&mut *accesses.lock().unwrap());
        self.found.extend(accesses::check(&accesses, &survey));
        if let Err(error) = outcome {
            self.is_partial = true;
            let failure = explain(
                &error,
                &mut self.found[first..],
                &accesses,
                &survey,
                shipment,
            );
            self.found.extend(failure);
        }
        for found in &mut self.found[first..] {
            found.message = found
                .message
                .replace(&*workspace.to_string_lossy(), "<workspace>");
            let place = found.location.get_or_insert_with(|| survey.export());
            if place.file.as_os_str().is_empty() {
                place.file = entry.to_owned();
            }
        }
        self.export.get_or_insert_with(|| survey.export());
        Ok(())
    }

    async fn load(
        &mut self,
        probe: &Probe,
        shipment: &Shipment,
        survey: &mut Survey,
    ) -> Result<(), Error> {
        let entry = &probe.entry;
        *survey = probe
            .call(Phase::Load, Request::Survey { entry }, SURVEY_LIMIT)
            .await?;
        let hosted = survey
            .imports
            .iter()
            .filter(|import| matches!(import.target, Target::Host));
        self.host_packages
            .extend(hosted.map(|import| package_name(&import.specifier).to_owned()));
        let findings = take(&mut survey.findings);
        let place = |finding: Finding| {
            let by_key = || {
                finding.key.as_deref().map_or_else(
                    || survey.export(),
                    |key| survey.field(key, finding.value.as_deref()),
                )
            };
            let location = finding.location.clone().unwrap_or_else(by_key);
            Diagnostic::of(finding, location)
        };
        let from_source: Vec<_> = findings.into_iter().map(place).collect();
        let is_phantom = |found: &Diagnostic| {
            let mut phantoms = from_source
                .iter()
                .filter(|other| other.code == Code::PhantomImport);
            found
                .location
                .as_ref()
                .is_some_and(|place| phantoms.any(|other| other.is_on_line_of(place)))
        };
        self.found.extend(
            imports::check(&survey.imports, shipment)
                .into_iter()
                .filter(|found| !is_phantom(found)),
        );
        self.found.extend(from_source);

        let (start, environment) = (Instant::now(), &probe.supervisor.environment);
        let Imported { findings, plugin } = probe
            .call(
                Phase::Load,
                Request::ExamineImport { entry, environment },
                2 * LIMIT,
            )
            .await?;
        let imported_after = start.elapsed();
        self.found
            .extend((imported_after > LIMIT).then(|| slow(&Phase::Load, survey).mild_if(true)));
        self.found.extend(findings.into_iter().map(place));
        let Some(plugin) = plugin else {
            self.is_partial = true;
            return Ok(());
        };
        self.found
            .extend(self.contributions.add_plugin(entry, &plugin, survey));

        let request = Request::ExamineSetup {
            limit_ms: LIMIT.as_millis() as u64,
        };
        let SetUp {
            is_late,
            registrations,
        } = probe
            .call(
                Phase::Setup,
                request,
                (2 * LIMIT).saturating_sub(imported_after),
            )
            .await?;
        self.is_partial |= is_late;
        let is_slow = is_late || start.elapsed() - imported_after > LIMIT;
        self.found
            .extend(is_slow.then(|| slow(&Phase::Setup, survey).mild_if(!is_late)));
        self.found.extend(
            self.contributions
                .add_registrations(&plugin, &registrations, survey),
        );
        Ok(())
    }
}

fn slow(phase: &Phase, survey: &Survey) -> Diagnostic {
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

/// `None` if something that has been `found` explains the failure; that is then an error.
fn explain(
    error: &Error,
    found: &mut [Diagnostic],
    accesses: &[Access],
    survey: &Survey,
    shipment: &Shipment,
) -> Option<Diagnostic> {
    let (details, phase) = (error.details(), error.phase().unwrap_or(&Phase::Load));
    if error.kind() == ErrorKind::TimedOut {
        return Some(slow(phase, survey));
    }
    let (cause, stack) = (&details.cause, details.stack.as_deref().unwrap_or_default());
    // `JSON.parse` throws that too, and gives no place in its message.
    let is_syntax = stack.starts_with("SyntaxError") && cause.contains(" (file:///");
    let is_unresolved = cause.starts_with("Cannot find ") || cause.starts_with("[ERR_");
    let is_here = |other: &Diagnostic| {
        details
            .location
            .as_ref()
            .is_some_and(|place| other.is_on_line_of(place))
    };
    let explains = |other: &&mut Diagnostic| {
        IMPORT_CODES.contains(&other.code)
            && (is_here(other) || other.is_error() && (is_syntax || is_unresolved))
    };
    if let Some(other) = found.iter_mut().find(explains) {
        other.severity = Severity::Error;
        return None;
    }

    let in_setup = *phase == Phase::Setup;
    let place = details.location.clone().unwrap_or_else(|| {
        if in_setup {
            survey.field("setup", None)
        } else {
            survey.export()
        }
    });
    if let Some(file) = shipment
        .omitted
        .keys()
        .find(|file| cause.contains(&format!("{}'", file.display())))
    {
        return shipment.unshipped(file, place);
    }
    let cause = [cause]
        .into_iter()
        .chain(&details.causes)
        .chain(&details.output)
        .cloned()
        .collect::<Vec<_>>()
        .join(": ");
    let was_refused = accesses.iter().any(|access| {
        access.verdict.is_refusal() && !matches!(access.permission, Permission::Env(_))
    });
    let is_in_dependency = stack.contains("/node_modules/") || is_unresolved;
    let excuse = if is_syntax {
        let message = cause
            .rsplit_once(" (file:///")
            .map_or(&*cause, |(message, _)| message);
        return Some(Diagnostic::new(
            Code::SyntaxError,
            place,
            message,
            "correct the code there",
        ));
    } else if cause.contains("is not provided by clinch") {
        Some("try it in Cline, which has that export")
    } else if is_in_dependency && !shipment.skipped_scripts().is_empty() {
        Some("it may need an install script; add --allow-scripts to run those")
    } else if was_refused && !is_unresolved {
        Some("it may need what it was refused; have it cope, or grant that with an --allow flag")
    } else {
        None
    };
    if let Some(help) = excuse {
        return Some(Diagnostic::new(
            Code::NotChecked,
            place,
            format!("it does not load here, and may in Cline: {cause}"),
            help,
        ));
    }

    let help = match accesses::missing_variables(accesses, survey).join(", ") {
        _ if is_unresolved => {
            "see that it is in the package, or among its `dependencies`".to_owned()
        }
        names if names.is_empty() => {
            "correct it, or catch the error and report it when a tool is called".to_owned()
        }
        names => format!(
            "it found no {names}; check for that when a tool is called, or pass it with --allow-env"
        ),
    };
    Some(match (is_unresolved, in_setup) {
        (true, _) => Diagnostic::new(Code::UnresolvedImport, place, cause, help),
        (false, true) => Diagnostic::new(
            Code::SetupFailed,
            place,
            format!("`setup` fails: {cause}"),
            help,
        ),
        (false, false) => Diagnostic::new(
            Code::LoadFailed,
            place,
            format!("importing the plugin fails: {cause}"),
            help,
        ),
    })
}
