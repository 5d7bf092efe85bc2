//! Runs every check on one package or loose file.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use super::contributions::ToolFacts;
use super::entry::Examination;
use super::shipment::Shipment;
use super::targets::{Kind, Target};
use super::{Code, Diagnostic, Validator, skills};
use crate::Error;
use crate::files::{real_path, relative};
use crate::permissions::Grants;
use crate::protocol::Location;
use crate::store::digest;
use crate::store::discovery::is_entry_name;
use crate::text::replace_path;

/// Its paths are the user's own, and no longer those of a temporary copy.
#[derive(Default)]
pub struct Report {
    pub diagnostics: Vec<Diagnostic>,
    /// By the package.
    pub switched_off: BTreeSet<Code>,
    pub tools: BTreeMap<String, ToolFacts>,
    /// It did not load, so not all of its tools are known.
    pub is_partial: bool,
    /// Where `package.json` fails it, Cline guesses at the entries, and may hit on a plugin.
    pub is_left_to_guessing: bool,
    pub requested: Grants,
    pub request_place: Option<Location>,
    pub export: Option<Location>,
}

impl Report {
    pub async fn of(target: &Target, validator: &Validator<'_>) -> Result<Self, Error> {
        let mut shipment = match Shipment::of(&target.kind, validator.installer).await {
            Ok(shipment) => shipment,
            Err(failure) => {
                let report = Self {
                    is_left_to_guessing: failure.code == Code::InvalidPackage,
                    diagnostics: vec![*failure],
                    is_partial: true,
                    ..Default::default()
                };
                return Ok(report.relocated(None));
            }
        };
        let only = if let Kind::Package(_, only) = &target.kind {
            only.as_deref()
        } else {
            None
        };
        let found = shipment.pack(only);
        let mut examination = Examination {
            is_partial: !found.is_empty(),
            found,
            ..Default::default()
        };
        for entry in &shipment.entries {
            examination.add(entry, &shipment, validator).await?;
        }

        let Examination {
            found,
            contributions,
            host_packages,
            is_partial,
            export,
        } = examination;
        let mut report = Self {
            diagnostics: found,
            tools: contributions.tools,
            is_partial,
            export,
            ..Default::default()
        };
        let has_code = || digest::walk(&shipment.folder).any(|(file, _)| is_entry_name(&file));
        report.is_left_to_guessing = report
            .diagnostics
            .iter()
            .any(|found| found.code == Code::MissingEntry)
            && has_code();
        if !shipment.is_loose {
            report.diagnostics.extend(skills::check(&shipment));
        }
        if let Some(manifest) = &shipment.manifest {
            let settings = manifest.settings();
            report.switched_off = settings.ignored;
            report.requested = settings.requested;
            report.request_place = Some(manifest.at(&["clinch", "permissions"]));
            report.diagnostics.extend(settings.faults);
            report.diagnostics.extend(manifest.check(&shipment));
            report
                .diagnostics
                .extend(manifest.check_capabilities(&contributions.capabilities));
            if !shipment.is_installed {
                report
                    .diagnostics
                    .extend(manifest.check_peers(&host_packages));
            }
        }
        Ok(report.relocated(Some(&shipment)))
    }

    /// Makes paths relative to the current folder, or for a source that was fetched, to its package.
    fn relocated(mut self, shipment: Option<&Shipment>) -> Self {
        let current = env::current_dir().unwrap_or_default();
        let shown = |path: &Path| path.strip_prefix(&current).unwrap_or(path).to_owned();
        let moved = shipment.map(|shipment| {
            (
                &shipment.folder,
                shipment.original.as_deref().map(shown).unwrap_or_default(),
            )
        });
        let relocate = |path: &Path| -> PathBuf {
            let inside = moved
                .as_ref()
                .and_then(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)));
            // An npm package's dependencies lie beside it.
            let beside = || {
                Some(
                    path.strip_prefix(shipment?.assembly.as_ref()?.tree.join("package"))
                        .ok()?
                        .to_owned(),
                )
            };
            inside.or_else(beside).unwrap_or_else(|| shown(path))
        };
        if let Some((from, to)) = &moved {
            // A plugin may look above itself, and so into the folders of its copy.
            let temporary = real_path(&env::temp_dir());
            let is_copy = shipment.is_some_and(|shipment| shipment.assembly.is_some());
            let above = from
                .ancestors()
                .skip(1)
                .take_while(|folder| is_copy && *folder != temporary);
            for folder in [from.as_path()].into_iter().chain(above) {
                let moved: PathBuf = to.join(relative(from, folder)).components().collect();
                let (folder, moved) = (folder.to_string_lossy(), moved.to_string_lossy());
                let inner = if moved == "." {
                    String::new()
                } else {
                    format!("{moved}/")
                };
                for found in &mut self.diagnostics {
                    let message = found.message.replace(&format!("file://{folder}"), &folder);
                    let message = message.replace(&format!("{folder}/"), &inner);
                    found.message = replace_path(&message, &folder, &moved);
                }
            }
        }
        let of_diagnostics = self
            .diagnostics
            .iter_mut()
            .filter_map(|found| found.location.as_mut());
        let of_tools = self.tools.values_mut().map(|tool| &mut tool.location);
        for place in of_diagnostics
            .chain(of_tools)
            .chain(&mut self.request_place)
            .chain(&mut self.export)
        {
            place.file = relocate(&place.file);
        }
        self
    }
}
