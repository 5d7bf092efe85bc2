//! Surveys one entry, really loads it, confined and against Cline's time limits, and exercises it.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::Path;
use std::time::{Duration, Instant};

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::protocol::facts::{
    Exported, Finding, Imported, Registration, SetupReport, Survey, Target, package_name,
};
use clinch_base::protocol::{Location, Request};

use super::contributions::Contributions;
use super::exercise::Subject;
use super::load_failure::{LoadFailure, SETUP_LIMIT, too_slow};
use super::merge::merge;
use super::needs::Needs;
use super::packed_plugin::PackedPlugin;
use super::rig::Rig;
use super::{Code, Diagnostic, Validator, accesses, imports};

const SURVEY_LIMIT: Duration = Duration::from_secs(120);
const MAX_UNBOUND: usize = 10;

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
    pub needs: Needs,
}

impl EntryResults {
    /// Checks one more entry. `argument` names it to `clinch call`. Fails only if this machine is at fault.
    pub async fn add(
        &mut self,
        entry: &Path,
        packed: &PackedPlugin,
        argument: Option<&str>,
        validator: &Validator<'_>,
    ) -> Result<(), Error> {
        let isolation = validator.isolation;
        let rig = Rig::new(entry, packed, isolation, isolation.grants().clone()).await?;
        let (first, mut survey) = (self.found.len(), Survey::default());
        let outcome = self.load(&rig, packed, &mut survey).await;
        let is_exercised = validator.exercises && matches!(outcome, Ok(Some(_)));
        if !is_exercised {
            // The keeper's last reports come before its end.
            rig.stop().await;
        }
        let mut accesses = rig.accesses();
        self.found
            .extend(accesses::check(&accesses, &survey, packed));
        if let Err(error) = &outcome {
            self.is_partial = true;
            let failure = LoadFailure {
                error,
                accesses: &accesses,
                survey: &survey,
                packed,
            };
            let explanation = failure.explain(&mut self.found[first..]);
            self.found.extend(explanation);
        }
        for found in &mut self.found[first..] {
            found.message = rig.neutral(&found.message);
        }
        if let Ok(Some((plugin, registrations))) = &outcome
            && is_exercised
        {
            let subject = Subject {
                entry,
                packed,
                survey: &survey,
                plugin,
                registrations,
                argument,
            };
            let faults;
            (faults, accesses) = subject.exercise(rig, isolation).await?;
            self.needs.add(&accesses, &survey, packed);
            for fault in faults {
                merge(&mut self.found, fault, &survey);
            }
            for fault in accesses::unshipped(&accesses, &survey, packed) {
                merge(&mut self.found, fault, &survey);
            }
        }
        if let Some(fault) = accesses::check_data_folder(&accesses, &survey) {
            merge(&mut self.found, fault, &survey);
        }
        for found in &mut self.found[first..] {
            let place = found.location.get_or_insert_with(|| survey.export());
            if place.file.as_os_str().is_empty() {
                place.file = entry.to_owned();
            }
        }
        self.export.get_or_insert_with(|| survey.export());
        Ok(())
    }

    /// Gives the plugin and what it registered, if its `setup` ended.
    async fn load(
        &mut self,
        rig: &Rig,
        packed: &PackedPlugin,
        survey: &mut Survey,
    ) -> Result<Option<(Exported, Vec<Registration>)>, Error> {
        let (worker, entry) = (&rig.worker, &rig.worker.entry);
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
        let Imported { findings, plugin } = rig.import().await?;
        let imported_after = start.elapsed();
        self.found.extend(
            (imported_after > SETUP_LIMIT).then(|| too_slow(&Phase::Load, survey).warning_if(true)),
        );
        self.found.extend(findings.into_iter().map(place));
        let Some(plugin) = plugin else {
            self.is_partial = true;
            return Ok(None);
        };
        self.found
            .extend(self.contributions.add_plugin(entry, &plugin, survey));

        let limit = (2 * SETUP_LIMIT).saturating_sub(imported_after);
        let SetupReport {
            is_late,
            unbound,
            registrations,
        } = rig.set_up(limit).await?;
        self.found
            .extend(unbound.iter().take(MAX_UNBOUND).filter_map(|name| {
                let message = format!("`{name}` is not defined");
                let help = "declare or import it, or correct the spelling";
                let found =
                    Diagnostic::new(Code::UndefinedName, survey.free_name(name)?, message, help);
                Some(found.warning_if(true))
            }));
        self.is_partial |= is_late;
        let is_slow = is_late || start.elapsed() - imported_after > SETUP_LIMIT;
        self.found
            .extend(is_slow.then(|| too_slow(&Phase::Setup, survey).warning_if(!is_late)));
        self.found.extend(
            self.contributions
                .add_registrations(&plugin, &registrations, survey),
        );
        Ok((!is_late).then_some((plugin, registrations)))
    }
}
