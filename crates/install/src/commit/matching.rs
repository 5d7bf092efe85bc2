//! Decides which of the present installs a new one replaces.

use clinch_store::inventory::{Installed, Root, has_hash};
use clinch_store::record::Locked;

use crate::result::Result;
use crate::source::Source;
use crate::source::provenance::provenance;
use crate::stage::prepare::Staged;

pub fn source_of(locked: &Locked, root: &Root) -> Result<Source> {
    Source::parse(&locked.source, None, root.base())
}

pub fn identity_of(locked: &Locked, root: &Root) -> Option<String> {
    source_of(locked, root).ok()?.identity(Some(locked))
}

/// Finds the installs that are some version of `source`. A tarball or a tree URL can be matched
/// only once it has been `fetched`.
pub fn same_source<'a>(
    present: &'a [Installed],
    source: &Source,
    fetched: Option<&Locked>,
) -> Vec<&'a Installed> {
    let identity = source.identity(fetched);
    let is_same = |plugin: &&Installed| {
        let installed = || match &plugin.record {
            Some(record) => identity_of(&record.plugin, &plugin.root),
            None => Source::parse(&provenance(plugin).source?, None, &plugin.path)
                .ok()?
                .identity(None),
        };
        has_hash(&plugin.path, &source.hash()) || identity.is_some() && installed() == identity
    };
    present
        .iter()
        .filter(|plugin| !plugin.is_hand_placed)
        .filter(is_same)
        .collect()
}

/// Like [`same_source`], but also finds installs that export a plugin of the same name, since only
/// one of the two could ever load.
pub fn same_plugin<'a>(present: &'a [Installed], staged: &Staged) -> Vec<&'a Installed> {
    let mut same = same_source(present, &staged.source, Some(&staged.record.plugin));
    for plugin in present {
        let mut names = plugin
            .record
            .iter()
            .flat_map(|record| &record.exported_names);
        let clashes = names.any(|name| staged.record.exported_names.contains(name));
        if clashes && !plugin.is_hand_placed && !same.iter().any(|other| other.path == plugin.path)
        {
            same.push(plugin);
        }
    }
    same
}
