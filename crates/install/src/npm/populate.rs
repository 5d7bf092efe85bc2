//! Fetches and unpacks dependencies into the folders that were planned for them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use clinch_base::files::{At, children, relative, remove};
use clinch_base::redact::failure;
use clinch_store::package::manifest_in;
use futures::{StreamExt, stream};
use serde_json::Value;

use crate::fetch::fetcher::Fetcher;
use crate::fetch::integrity;
use crate::fetch::unpack::SizeBudget;
use crate::npm::layout::Placement;
use crate::result::Result;
use crate::source::package_name::split_name;

const AT_ONCE: usize = 16;

/// A package whose files are in place.
pub struct Unpacked {
    pub id: String,
    pub path: PathBuf,
    pub manifest: Value,
    pub is_optional: bool,
}

/// Returns the packages in the order of `placements`. With `is_locked`, an optional dependency that
/// cannot be fetched is an error too.
pub async fn populate(
    fetcher: &Fetcher<'_>,
    placements: &[Placement<'_>],
    budget: &SizeBudget,
    is_locked: bool,
) -> Result<Vec<Unpacked>> {
    let depth = |&index: &usize| {
        let names = placements[index].path.iter();
        names.filter(|name| *name == "node_modules").count()
    };
    let mut by_depth: Vec<_> = (0..placements.len()).collect();
    by_depth.sort_by_cached_key(depth);

    let (done, has_failed) = (Cell::new(0), Cell::new(false));
    let place = async |placement: &Placement<'_>| {
        if has_failed.get() {
            return Ok(None);
        }
        let outcome = place(fetcher, placement, budget).await;
        done.set(done.get() + 1);
        fetcher.installer.status(format!(
            "Installing dependencies: {} of {}",
            done.get(),
            placements.len()
        ));
        match outcome {
            Err(error)
                if placement.is_optional && !is_locked && !integrity::is_mismatch(&error) =>
            {
                fetcher.installer.warn(format!(
                    "left out the optional dependency {}: {error}",
                    placement.id
                ));
                remove(&placement.path).at(&placement.path).map(|()| None)
            }
            outcome => outcome.inspect_err(|_| has_failed.set(true)),
        }
    };
    // Go one level at a time, since a package's folder holds the next level. Work that has begun is
    // waited for even after a failure, so that nothing is still writing when staging is removed.
    let mut unpacked = BTreeMap::new();
    for level in by_depth.chunk_by(|a, b| depth(a) == depth(b)) {
        let outcomes = stream::iter(level)
            .map(async |&index| (index, place(&placements[index]).await))
            .buffer_unordered(AT_ONCE);
        for (index, outcome) in outcomes.collect::<Vec<_>>().await {
            unpacked.insert(index, outcome?);
        }
    }
    Ok(unpacked.into_values().flatten().collect())
}

async fn place(
    fetcher: &Fetcher<'_>,
    placement: &Placement<'_>,
    budget: &SizeBudget,
) -> Result<Option<Unpacked>> {
    let Placement {
        path, id, package, ..
    } = placement;
    // The package around it may have bundled another version.
    remove(path).at(path)?;
    if let (Some(target), Some(folder)) = (&placement.link_to, path.parent()) {
        fs::create_dir_all(folder)
            .and_then(|()| symlink(relative(folder, target), path))
            .at(path)?;
        return Ok(None);
    }
    if package.pin.content_hash.is_some() {
        fetcher
            .fetch_dependency(id, package.pin.clone(), path, budget)
            .await?;
    } else if package.pin.integrity.is_some() {
        let (name, version) = split_name(id);
        let tarball = fetcher
            .registry
            .tarball(name, version, &package.pin)
            .await?;
        fetcher.unpack(tarball, path, budget, id).await?;
    } else {
        return Err(failure(format!(
            "the dependency {id} is locked with no integrity hash"
        )));
    }
    strip_bundled_host_modules(path)?;

    let manifest = manifest_in(path);
    if placement.is_optional && !suits_our_libc(&manifest["libc"]) {
        return remove(path).at(path).map(|()| None);
    }
    Ok(Some(Unpacked {
        id: (*id).to_owned(),
        path: path.clone(),
        manifest,
        is_optional: placement.is_optional,
    }))
}

/// Removes the copies of `@cline/*` that came inside a package's own tarball.
pub fn strip_bundled_host_modules(package: &Path) -> Result<()> {
    for child in children(&package.join("node_modules")) {
        match child.file_name().and_then(|name| name.to_str()) {
            Some("@cline") => remove(&child).at(&child)?,
            Some(scope) if scope.starts_with('@') => children(&child)
                .iter()
                .try_for_each(|package| strip_bundled_host_modules(package))?,
            _ => strip_bundled_host_modules(&child)?,
        }
    }
    Ok(())
}

/// Registries' abbreviated documents leave `libc` out, so it is known only once unpacked.
fn suits_our_libc(libc: &Value) -> bool {
    let ours = if cfg!(target_env = "musl") {
        "musl"
    } else {
        "glibc"
    };
    let listed: Vec<_> = libc
        .as_array()
        .map_or(vec![libc], |list| list.iter().collect());
    let (refused, accepted): (Vec<_>, Vec<_>) = listed
        .iter()
        .filter_map(|item| item.as_str())
        .partition(|item| item.starts_with('!'));
    !refused.iter().any(|item| &item[1..] == ours)
        && (accepted.is_empty() || accepted.contains(&ours))
}
