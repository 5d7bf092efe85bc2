//! Runs every check on one package or loose file.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_base::files::{real_path, relative};
use clinch_base::protocol::Location;
use clinch_base::text::replace_path;
use clinch_sandbox::Grants;
use clinch_store::digest;
use clinch_store::discovery::is_entry_name;
use clinch_store::plugin_package::layout;
use serde_json::Value;

use super::contributions::RegisteredTool;
use super::entry::EntryResults;
use super::packed_plugin::PackedPlugin;
use super::surface::Surface;
use super::targets::{Kind, Target};
use super::{Code, Diagnostic, Validator, plugin_package, secrets, skills};

/// The results for one target. Its paths are the user's, and not those of a temporary copy.
#[derive(Default)]
pub struct Report {
    pub diagnostics: Vec<Diagnostic>,
    /// The codes that the package has switched off for itself.
    pub switched_off: BTreeSet<Code>,
    pub tools: BTreeMap<String, RegisteredTool>,
    pub surface: Surface,
    /// The `clinch.permissions` that it needs, if it does not ask for as much.
    pub permissions: Option<Value>,
    /// Whether some entry did not load, so that not all of the tools are known.
    pub is_partial: bool,
    /// When `package.json` names no usable entry, Cline guesses, and may still find a plugin.
    pub cline_guesses_entries: bool,
    /// Whether it has only Claude Code's layout, which Cline does not load.
    pub is_foreign_to_cline: bool,
    pub requested: Grants,
    pub request_place: Option<Location>,
    pub export: Option<Location>,
}

impl Report {
    pub async fn of(target: &Target, validator: &Validator<'_>) -> Result<Self, Error> {
        if let Kind::Marketplace(folder) = &target.kind {
            let report = Self {
                diagnostics: plugin_package::check_marketplace(folder),
                is_foreign_to_cline: true,
                ..Default::default()
            };
            return Ok(report.relocated(None));
        }
        let mut packed = match PackedPlugin::of(&target.kind, validator.installer).await {
            Ok(packed) => packed,
            Err(failure) => {
                let report = Self {
                    cline_guesses_entries: failure.code == Code::InvalidPackage,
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
        let found = packed.pack(only);
        let mut of_package = Vec::new();
        if let Some(folder) = &packed.plugin_package {
            of_package = plugin_package::check(folder, &packed, validator).await?;
            if packed.entries.is_empty() && found.is_empty() {
                let report = Self {
                    diagnostics: of_package,
                    is_foreign_to_cline: !layout::is_agent_plugin(folder),
                    ..Default::default()
                };
                return Ok(report.relocated(Some(&packed)));
            }
        }
        let mut results = EntryResults {
            is_partial: !found.is_empty(),
            found,
            ..Default::default()
        };
        let argument = (!matches!(target.kind, Kind::Source(_))).then_some(&*target.label);
        for entry in &packed.entries {
            results.add(entry, &packed, argument, validator).await?;
        }

        let EntryResults {
            found,
            contributions,
            host_packages,
            is_partial,
            export,
            needs,
        } = results;
        let mut report = Self {
            diagnostics: found,
            tools: contributions.tools,
            surface: contributions.surface,
            is_partial,
            export,
            ..Default::default()
        };
        report.diagnostics.extend(of_package);
        let has_code = || digest::walk(&packed.folder).any(|(file, _)| is_entry_name(&file));
        report.cline_guesses_entries = report
            .diagnostics
            .iter()
            .any(|found| found.code == Code::MissingEntry)
            && has_code();
        if !packed.is_loose {
            report
                .diagnostics
                .extend(skills::check(&packed, &mut report.surface));
            report.diagnostics.extend(secrets::check(&packed));
        }
        if let Some(manifest) = &packed.manifest {
            let settings = manifest.settings();
            report.switched_off = settings.ignored;
            report.requested = settings.requested;
            report.request_place = Some(manifest.at(&["clinch", "permissions"]));
            report.diagnostics.extend(settings.faults);
            report.diagnostics.extend(manifest.check(&packed));
            report
                .diagnostics
                .extend(manifest.check_capabilities(&contributions.capabilities));
            if !packed.is_installed {
                report
                    .diagnostics
                    .extend(manifest.check_peers(&host_packages));
            }
        }
        let needs = needs.beyond(&report.requested);
        let manifest = packed.manifest.as_ref().map_or(&Value::Null, |it| &it.json);
        report.permissions = needs.block(&manifest["clinch"]["permissions"]);
        // A loose file has nowhere to ask.
        if let Some(block) = report.permissions.as_ref().filter(|_| !packed.is_loose) {
            report.diagnostics.extend(needs.diagnostics(block));
        }
        Ok(report.relocated(Some(&packed)))
    }

    /// Makes paths relative to the current folder, or for a source that was fetched, to its package.
    fn relocated(mut self, packed: Option<&PackedPlugin>) -> Self {
        let current = env::current_dir().unwrap_or_default();
        let shown = |path: &Path| path.strip_prefix(&current).unwrap_or(path).to_owned();
        let moved = packed.map(|packed| {
            (
                &packed.folder,
                packed.original.as_deref().map(shown).unwrap_or_default(),
            )
        });
        let relocate = |path: &Path| -> PathBuf {
            let inside = moved
                .as_ref()
                .and_then(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)));
            // An npm package's dependencies lie beside it.
            let beside = || {
                Some(
                    path.strip_prefix(packed?.install.as_ref()?.tree.join("package"))
                        .ok()?
                        .to_owned(),
                )
            };
            inside.or_else(beside).unwrap_or_else(|| shown(path))
        };
        if let Some((from, to)) = &moved {
            // A plugin may look above itself, and so into the folders of its copy.
            let temporary = real_path(&env::temp_dir());
            let is_copy = packed.is_some_and(|packed| packed.install.is_some());
            let above = from
                .ancestors()
                .skip(1)
                .take_while(|folder| is_copy && *folder != &*temporary);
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
            .chain(self.surface.values_mut())
            .chain(&mut self.request_place)
            .chain(&mut self.export)
        {
            place.file = relocate(&place.file);
        }
        self
    }
}
