//! `plugin validate`: whether a plugin, as it would be shipped, works in Cline.

mod accesses;
mod baseline;
pub mod collection;
mod contributions;
mod diagnostic;
mod entry;
mod exercise;
mod imports;
mod load_failure;
mod merge;
mod narrowing;
mod needs;
mod package_json;
mod package_rules;
pub(crate) mod packed_plugin;
mod packing;
mod plugin_package;
mod report;
mod rig;
mod schema;
mod secrets;
pub mod shard;
mod skills;
mod surface;
pub mod targets;
mod validator;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clinch_base::Error;
use clinch_base::protocol::facts::ClineRuntime;
use serde::Serialize;
use serde_json::Value;

pub use self::diagnostic::{Code, Diagnostic, Severity};
use self::report::Report;
use self::surface::Surface;
use self::targets::{Kind, Target};
pub use self::validator::Validator;

/// What was found of one package or loose file.
pub struct Outcome {
    pub plugin: String,
    /// Whether the plugin was fetched, in which case its files are named by their paths inside it.
    pub is_fetched: bool,
    /// The diagnostics are sorted by file and line.
    pub diagnostics: Vec<Diagnostic>,
    /// Switching a code off does not change this.
    pub loads: Loads,
    /// The codes that were switched off, and would have been reported.
    pub ignored: BTreeSet<Code>,
    /// The `clinch.permissions` that it needs, if it does not ask for as much.
    pub permissions: Option<Value>,
    pub time: Duration,
    surface: Surface,
    switched_off: BTreeSet<Code>,
}

/// Whether a plugin loads in each of Cline's runtimes, or `None` if the check could not tell.
#[derive(Clone, Copy, Serialize)]
pub struct Loads {
    pub cli: Option<bool>,
    pub sdk: Option<bool>,
}

impl Loads {
    pub fn in_both(self) -> Option<bool> {
        match (self.cli, self.sdk) {
            (Some(false), _) | (_, Some(false)) => Some(false),
            (cli, sdk) => cli.and(sdk),
        }
    }
}

impl Outcome {
    fn add(&mut self, mut found: Vec<Diagnostic>) {
        let off = found.extract_if(.., |found| self.switched_off.contains(&found.code));
        self.ignored.extend(off.map(|found| found.code));
        self.diagnostics.append(&mut found);
        let order = |found: &Diagnostic| {
            let place = found.location.as_ref();
            let place = place.map(|place| (place.file.clone(), place.line, place.column));
            (place, found.code, found.message.clone())
        };
        self.diagnostics.sort_by_cached_key(order);
        self.diagnostics.dedup_by_key(|found| order(found));
    }

    pub fn is_ok(&self, is_strict: bool) -> bool {
        !self
            .diagnostics
            .iter()
            .any(|found| is_strict || found.is_error())
    }
}

impl Validator<'_> {
    /// Fails only if this machine is at fault. A plugin's faults are diagnostics.
    pub async fn validate(&self, target: &Target) -> Result<Outcome, Error> {
        let start = Instant::now();
        let mut report = Report::of(target, self).await?;
        // A member of a collection that has no namesake among the baselines is new.
        let name = |target: &Target| Path::new(&target.label).file_name().map(PathBuf::from);
        let is_counterpart = |old: &&Target| match (&old.member, &target.member) {
            (Some(_), None) => name(old) == name(target),
            (None, _) => true,
            (old, new) => old == new,
        };
        if let Some(old) = self.baselines.iter().find(is_counterpart) {
            let loading = Validator {
                exercises: false,
                ..*self
            };
            let changes = baseline::compare(&Report::of(old, &loading).await?, &report, &old.label);
            report.diagnostics.extend(changes);
        }

        let Report {
            diagnostics,
            mut switched_off,
            surface,
            permissions,
            cline_guesses_entries,
            is_foreign_to_cline,
            ..
        } = report;
        let loads_in = |runtime| {
            let its =
                || (diagnostics.iter()).filter(|it| it.only_in.is_none_or(|it| it == runtime));
            let its = || its().filter(|it| !it.is_after_load);
            let fails = its().any(|found| found.is_error() && found.code.concerns_loading());
            let has = |code| its().any(|found| found.code == code);
            let is_unknown = cline_guesses_entries
                || has(Code::InstallFailed)
                || has(Code::NotChecked) && !fails;
            (!is_unknown).then_some(!fails && !is_foreign_to_cline)
        };
        let loads = Loads {
            cli: loads_in(ClineRuntime::Cli),
            sdk: loads_in(ClineRuntime::Sdk),
        };
        switched_off.retain(|_| self.heeds_packages);
        switched_off.extend(self.ignored);
        let mut outcome = Outcome {
            plugin: target.label.clone(),
            is_fetched: matches!(target.kind, Kind::Source(_)),
            diagnostics: Vec::new(),
            loads,
            ignored: BTreeSet::new(),
            permissions: permissions.filter(|_| !switched_off.contains(&Code::UndeclaredAccess)),
            time: start.elapsed(),
            surface,
            switched_off,
        };
        outcome.add(diagnostics);
        Ok(outcome)
    }
}
