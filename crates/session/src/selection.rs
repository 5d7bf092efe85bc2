//! Which plugins a session loads: those that were named, or those that are enabled and trusted.

use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_store::discovery::Found;
use clinch_store::inventory::Root;
use clinch_store::owner::Owner;
use clinch_store::permissions::PermissionStore;
use clinch_store::settings::Settings;
use clinch_store::trust::Trust;
use clinch_store::{discovery, inventory, trust};

pub struct Selection {
    pub found: Found,
    /// Left out, and never counted on: unlike a failure, none of them can be a missing guard.
    pub strangers: Vec<Error>,
}

/// Naming a plugin is consent to run it, but a project cannot take over the name of the user's own.
pub fn named(names: &[PathBuf], roots: &[Root], permissions: &PermissionStore) -> Selection {
    let (project, global) = by_scope(roots);
    let installed = |name: &str| {
        let theirs = inventory::entries_of(project, name)
            .unwrap_or_default()
            .entries;
        let is_trusted = trust::candidates(&theirs, roots)
            .iter()
            .all(|plugin| plugin.trust(permissions) == Trust::Trusted);
        let own = (!is_trusted)
            .then(|| inventory::entries_of(global, name).ok())
            .flatten();
        own.map_or_else(|| inventory::entries_of(roots, name), Ok)
    };
    Selection {
        found: discovery::named(names, installed),
        strangers: Vec::new(),
    }
}

pub fn discovered(roots: &[Root], settings: &Settings, permissions: &PermissionStore) -> Selection {
    let list = |roots: &[Root]| discovery::all(roots.iter().map(|root| &root.path));
    let (project, global) = by_scope(roots);
    let (mut found, mut own) = (list(project), list(global));
    let in_project = trust::candidates(&found.entries, roots);
    own.entries.retain(|entry| !found.entries.contains(entry));
    found.entries.extend(own.entries);
    let is_disabled = |path: &Path| settings.disables(path);
    found.entries.retain(|entry| !is_disabled(entry));
    for failures in [&mut found.failures, &mut own.failures] {
        failures.retain(|error| !error.plugin_path().is_some_and(is_disabled));
    }
    let is_stranger = |path: &Path| {
        permissions
            .get(&Owner::of(path, roots).key)
            .trusted
            .is_none()
    };
    let mut strangers: Vec<_> = (found.failures)
        .extract_if(.., |error| error.plugin_path().is_some_and(is_stranger))
        .collect();
    found.failures.extend(own.failures);
    for plugin in in_project {
        let trust = plugin.trust(permissions);
        let errors = match trust {
            Trust::Trusted => continue,
            Trust::Changed => &mut found.failures,
            Trust::Unknown => &mut strangers,
        };
        let entries = found
            .entries
            .extract_if(.., |entry| plugin.entries.contains(entry));
        errors.extend(entries.filter_map(|entry| trust.refusal(&entry)));
    }
    Selection { found, strangers }
}

/// The project's, which come first, and the user's.
fn by_scope(roots: &[Root]) -> (&[Root], &[Root]) {
    roots.split_at(roots.partition_point(|root| root.project.is_some()))
}
