//! Surveys one entry and really loads it, confined, against Cline's time limits.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::protocol::facts::{Finding, Imported, SetupReport, Survey, Target, package_name};
use clinch_base::protocol::{Location, Request};
use clinch_host::{Host, HostConfig, WorkerProcess};
use serde_json::Value;

use super::contributions::Contributions;
use super::load_failure::{LoadFailure, SETUP_LIMIT, too_slow};
use super::packed_plugin::PackedPlugin;
use super::{Code, Diagnostic, Validator, accesses, imports};

const SURVEY_LIMIT: Duration = Duration::from_secs(120);

/// What has been learnt of a package's entries so far.
#[derive(Default)]
pub struct EntryResults {
    pub found: Vec<Diagnostic>,
    pub contributions: Contributions,
    /// The `@cline` packages that are imported.
    pub host_packages: BTreeSet<String>,
    /// Whether some entry has not been set up, so that not all of the tools are known.
    pub is_partial: bool,
    pub export: Option<Location>,
}

impl EntryResults {
    /// Checks one more entry. Fails only if this machine is at fault.
    pub async fn add(
        &mut self,
        entry: &Path,
        packed: &PackedPlugin,
        validator: &Validator<'_>,
    ) -> Result<(), Error> {
        let isolation = validator.isolation;
        let (check, _scratch) = isolation.check(packed.owner.clone(), "workspace-")?;
        let workspace = check.scratch.clone();
        let accesses = Arc::new(Mutex::new(Vec::new()));
        let seen = accesses.clone();
        let config = HostConfig {
            observer: Some(Arc::new(move |observed| {
                seen.lock().unwrap().push(observed.access)
            })),
            is_audited: true,
            ..isolation.config(&workspace, Some("validate"))
        };
        let host = Host::new(config, check).await?;
        let worker = host.spawn_worker(entry).await?;

        let (first, mut survey) = (self.found.len(), Survey::default());
        let outcome = self.load(&worker, &host.context, packed, &mut survey).await;
        worker.kill("its work was done").await;
        let accesses = take(&mut *accesses.lock().unwrap());
        self.found.extend(accesses::check(&accesses, &survey));
        if let Err(error) = outcome {
            self.is_partial = true;
            let failure = LoadFailure {
                error: &error,
                accesses: &accesses,
                survey: &survey,
                packed,
            };
            let explanation = failure.explain(&mut self.found[first..]);
            self.found.extend(explanation);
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
        worker: &WorkerProcess,
        environment: &Value,
        packed: &PackedPlugin,
        survey: &mut Survey,
    ) -> Result<(), Error> {
        let entry = &worker.entry;
        *survey = worker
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
            imports::check(&survey.imports, packed)
                .into_iter()
                .filter(|found| !is_phantom(found)),
        );
        self.found.extend(from_source);

        let start = Instant::now();
        let Imported { findings, plugin } = worker
            .call(
                Phase::Load,
                Request::ExamineImport {
                    entry,
                    environment,
                    variables: &Default::default(),
                },
                2 * SETUP_LIMIT,
            )
            .await?;
        let imported_after = start.elapsed();
        self.found.extend(
            (imported_after > SETUP_LIMIT).then(|| too_slow(&Phase::Load, survey).warning_if(true)),
        );
        self.found.extend(findings.into_iter().map(place));
        let Some(plugin) = plugin else {
            self.is_partial = true;
            return Ok(());
        };
        self.found
            .extend(self.contributions.add_plugin(entry, &plugin, survey));

        let request = Request::ExamineSetup {
            limit_ms: SETUP_LIMIT.as_millis() as u64,
        };
        let SetupReport {
            is_late,
            registrations,
        } = worker
            .call(
                Phase::Setup,
                request,
                (2 * SETUP_LIMIT).saturating_sub(imported_after),
            )
            .await?;
        self.is_partial |= is_late;
        let is_slow = is_late || start.elapsed() - imported_after > SETUP_LIMIT;
        self.found
            .extend(is_slow.then(|| too_slow(&Phase::Setup, survey).warning_if(!is_late)));
        self.found.extend(
            self.contributions
                .add_registrations(&plugin, &registrations, survey),
        );
        Ok(())
    }
}
