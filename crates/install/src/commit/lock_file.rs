//! Keeps a project's `plugins.lock` in step with its installs.

use clinch_base::files::Replacement;
use clinch_store::inventory::{Root, has_hash};
use clinch_store::record::{LockFile, Locked};

use super::change::Version;
use super::matching::{identity_of, source_of};
use crate::result::Result;

/// Prepares the project's lock file with `removed` taken out and `added` put in. Returns `None`
/// outside a project.
pub fn next_lock(
    root: &Root,
    removed: &[Version],
    added: Option<&Locked>,
) -> Result<Option<Replacement>> {
    let Some(project) = &root.project else {
        return Ok(None);
    };
    let existing = LockFile::read(project)?;
    if existing.is_none() && added.is_none() {
        return Ok(None);
    }
    let recorded = removed.iter().filter_map(|it| it.locked.as_ref());
    let outdated: Vec<_> = recorded
        .chain(added)
        .filter_map(|locked| identity_of(locked, root))
        .collect();
    let is_removed = |locked: &Locked| {
        let hash = source_of(locked, root).map(|source| source.hash());
        identity_of(locked, root).is_some_and(|identity| outdated.contains(&identity))
            || hash.is_ok_and(|hash| removed.iter().any(|plugin| has_hash(&plugin.path, &hash)))
    };
    let mut lock = existing.unwrap_or_default();
    lock.plugins.retain(|locked| !is_removed(locked));
    lock.plugins.extend(added.cloned());
    lock.prepare(project).map(Some)
}
