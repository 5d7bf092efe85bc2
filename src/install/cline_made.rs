//! Where an install came from. Cline keeps no record, so for its own this is read off the files.

use serde_json::Value;

use super::redact;
use crate::json;
use crate::store::inventory::Installed;
use crate::store::record::Pin;

#[derive(Default)]
pub struct Provenance {
    /// As `plugin install` takes it. A local path or a file's URL cannot be recovered.
    pub source: Option<String>,
    pub pin: Pin,
}

pub fn provenance(plugin: &Installed) -> Provenance {
    if let Some(record) = &plugin.record {
        return Provenance {
            source: Some(record.plugin.source.clone()),
            pin: record.plugin.pin.clone(),
        };
    }
    let manifest = |folder: &str| -> Value {
        json::read_file(&plugin.path.join(folder).join("package.json"))
            .ok()
            .flatten()
            .unwrap_or_default()
    };
    let kind = plugin
        .path
        .strip_prefix(plugin.root.path.join("_installed"))
        .ok()
        .and_then(|path| path.iter().next()?.to_str());
    let (name, mut found) = (&plugin.name, Provenance::default());
    let mut package = if plugin.is_hand_placed {
        "."
    } else {
        "package"
    }
    .to_owned();
    match kind {
        Some("npm") => {
            found.source = manifest("package")["dependencies"][name]
                .as_str()
                .map(|range| redact(&format!("npm:{name}@{range}")));
            package = format!("package/node_modules/{name}");
        }
        Some("official") => found.source = Some(name.clone()),
        Some("git") => (found.source, found.pin.commit) = from_clone(plugin).unzip(),
        _ => {}
    }
    found.pin.version = manifest(&package)["version"].as_str().map(str::to_owned);
    found
}

/// The source and the commit, from the `.git` that Cline leaves.
fn from_clone(plugin: &Installed) -> Option<(String, String)> {
    let repository = git2::Repository::open(plugin.path.join("package")).ok()?;
    let head = repository.head().ok()?;
    let commit = head.target()?;
    let url = redact(repository.find_remote("origin").ok()?.url().ok()?);
    let tag = || {
        let mut tags = repository.references_glob("refs/tags/*").ok()?.flatten();
        let tag = tags.find(|tag| {
            tag.peel_to_commit()
                .is_ok_and(|tagged| tagged.id() == commit)
        })?;
        Some(tag.shorthand().ok()?.to_owned())
    };
    let branch = head
        .is_branch()
        .then(|| head.shorthand().ok())
        .flatten()
        .map(str::to_owned);
    let reference = branch.or_else(tag).unwrap_or_else(|| commit.to_string());
    Some((format!("git:{url}@{reference}"), commit.to_string()))
}
