//! Judges a file's imports, and its uses of them, by how Cline's loader and workers behave.

mod apis;
mod directory;
mod formats;
mod host;
mod interop;
mod native;
pub mod runtimes;

use std::cell::LazyCell;
use std::collections::HashSet;

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::{ClineRuntime, Finding};

use super::exports::KnownExports;
use super::file::SurveyedFile;
use super::sites::{Origin, Precaution, Reference, Site, SiteKind, Usage};
use super::surveyor::Surveyor;

impl Surveyor<'_> {
    /// Reports each problem once for a file, at the place where it is most severe.
    pub(super) fn check(&self, surveyed: &SurveyedFile, known: &mut KnownExports) -> Vec<Finding> {
        // Code that reads `.default` of a default import knows what it is given.
        let unwrapped: HashSet<_> = (surveyed.uses())
            .filter(|(reference, _)| {
                reference
                    .path
                    .starts_with(&["default", "default"].map(str::to_owned))
            })
            .map(|(reference, _)| &reference.specifier)
            .collect();
        let precautions = LazyCell::new(|| self.precautions());
        let mut found = Vec::new();
        for site in &surveyed.sites {
            let finding = match &site.kind {
                SiteKind::Fault(finding) => Some(finding.clone()),
                SiteKind::FaultIfAsync(export, finding) => {
                    self.is_async(surveyed, export).then(|| finding.clone())
                }
                SiteKind::Precaution(_) => None,
                SiteKind::Global(name) => Some(apis::global(name)),
                SiteKind::CommonJsGlobal(name) => surveyed.is_native.then(|| commonjs_global(name)),
                SiteKind::Import { specifier, how } => host::check_import(specifier, how)
                    .or_else(|| apis::module(specifier))
                    .or_else(|| self.check_format(surveyed, specifier, how)),
                SiteKind::Use(reference, Usage::Tested) => {
                    self.check_meta(surveyed, reference, Usage::Tested, site.when)
                }
                SiteKind::Use(reference, usage) => {
                    let is_wrapped = reference.origin != Origin::Direct
                        && !unwrapped.contains(&reference.specifier);
                    (self.check_host_export(reference))
                        .or_else(|| directory::check(reference, *usage))
                        .or_else(|| apis::export(surveyed, reference, *usage))
                        .or_else(|| self.check_meta(surveyed, reference, *usage, site.when))
                        .or_else(|| self.check_text(surveyed, reference, *usage))
                        .or_else(|| {
                            is_wrapped
                                .then(|| self.check_interop(surveyed, reference, *usage, known))?
                        })
                }
            };
            let Some(mut finding) = finding else { continue };
            let is_certain = surveyed.is_certain(site);
            let is_excused = match &site.kind {
                SiteKind::Global(name) if precautions.contains(&Precaution::Defines(name)) => true,
                _ if is_certain => false,
                SiteKind::Global(name)
                    if site.is_caught || precautions.contains(&Precaution::Tests(name)) =>
                {
                    true
                }
                _ => {
                    matches!(finding.code, Code::BunApi | Code::NodeApi)
                        && (site.is_caught || precautions.contains(&Precaution::Tests("Bun")))
                }
            };
            if !is_excused {
                finding.is_mild |= !is_certain;
                found.push((finding, site));
            }
        }
        found.sort_by_key(|(finding, _)| (finding.is_mild, finding.only_in.is_some()));
        let mut reported = HashSet::new();
        let is_new = |(finding, site): &(Finding, &Site)| {
            matches!(site.kind, SiteKind::Fault(_)) || reported.insert(finding.message.clone())
        };
        let place = |(finding, site): (Finding, &Site)| Finding {
            location: Some(surveyed.location(site.span)),
            ..finding
        };
        found.into_iter().filter(is_new).map(place).collect()
    }

    fn is_async(&self, importer: &SurveyedFile, export: &Reference) -> bool {
        let path = importer.path_of(&export.specifier);
        let file = (self.files.iter()).find(|it| Some(&it.file.path) == path.as_ref());
        (file.zip(export.name())).is_some_and(|(file, name)| file.async_names.contains(name))
    }

    /// Those of the whole plugin, since the test for a runtime is often kept in a file of its own.
    fn precautions(&self) -> HashSet<Precaution> {
        let sites = self.files.iter().flat_map(|surveyed| &surveyed.sites);
        let precaution = |site: &Site| match site.kind {
            SiteKind::Precaution(precaution) => Some(precaution),
            _ => None,
        };
        sites.filter_map(precaution).collect()
    }
}

/// Bun has these variables in every module.
fn commonjs_global(name: &str) -> Finding {
    let instead = match name {
        "__dirname" => "import.meta.dirname",
        "__filename" => "import.meta.filename",
        _ => "createRequire(import.meta.url)",
    };
    let message = format!("Node runs this file as a plain ES module, which has no `{name}`");
    let finding = Finding::new(Code::CommonjsGlobal, message, format!("write `{instead}`"));
    runtimes::only_in(ClineRuntime::Sdk, finding)
}
