//! Consent to a project's plugins, tied to their content.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clinch_base::{Error, ErrorKind, imports};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::inventory::{Installed, Root};
use crate::owner::Owner;
use crate::permissions::PermissionStore;
use crate::{digest, discovery};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Trusted {
    content: String,
    /// Of the files' sizes and times. While it holds, their content need not be read.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    stamp: String,
    /// For a file of MCP servers: the user's own servers that it was allowed to replace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
}

impl Trusted {
    /// For what is read whole before each use, and so needs no stamp.
    pub fn text(text: &str, replaces: Vec<String>) -> Self {
        Self {
            content: format!("{:x}", Sha256::digest(text)),
            stamp: String::new(),
            replaces,
        }
    }

    pub fn is_of(&self, text: &str) -> bool {
        self.content == format!("{:x}", Sha256::digest(text))
    }
}

pub const REMEDY: &str = "read it, then run `clinch plugin trust` in the project";

#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    Trusted,
    Changed,
    Unknown,
}

impl Trust {
    /// Why a plugin may not run, if it may not.
    pub fn refusal(self, entry: &Path) -> Option<Error> {
        let cause = match self {
            Self::Trusted => return None,
            Self::Changed => "it has changed since you trusted it",
            Self::Unknown => "it came with the project, and is not trusted",
        };
        Some(Error::new(ErrorKind::Untrusted, format!("{cause}; {REMEDY}")).while_loading(entry))
    }
}

/// One owner, and those of its entries that were found in a project.
pub struct Candidate {
    pub owner: Owner,
    pub entries: Vec<PathBuf>,
}

pub fn candidates(entries: &[PathBuf], roots: &[Root]) -> Vec<Candidate> {
    let mut found: Vec<Candidate> = Vec::new();
    for entry in entries {
        let owner = Owner::of(entry, roots);
        match found
            .iter_mut()
            .find(|other| other.owner.path == owner.path)
        {
            Some(other) => other.entries.push(entry.clone()),
            None => found.push(Candidate {
                owner,
                entries: vec![entry.clone()],
            }),
        }
    }
    found
}

pub fn in_project(roots: &[Root]) -> Vec<Candidate> {
    let own = roots.iter().filter(|root| root.project.is_some());
    candidates(&discovery::all(own.map(|root| &root.path)).entries, roots)
}

impl Candidate {
    pub fn of_install(plugin: &Installed) -> Self {
        Self {
            owner: Owner::of_install(&plugin.root, &plugin.path),
            entries: plugin.entries.clone(),
        }
    }

    pub fn trust(&self, permissions: &PermissionStore) -> Trust {
        let Some(trusted) = permissions.get(&self.owner.key).trusted else {
            return Trust::Unknown;
        };
        let parts = self.parts();
        match trusted.stamp == stamp(&parts)
            || content(&parts).is_ok_and(|now| now == trusted.content)
        {
            true => Trust::Trusted,
            false => Trust::Changed,
        }
    }

    /// Trusts it as it is now.
    pub fn accept(&self, cline: &Path) -> Result<(), Error> {
        let parts = self.parts();
        // The stamp first, so that a file which changes meanwhile does not match it.
        let trusted = Trusted {
            stamp: stamp(&parts),
            content: content(&parts)?,
            replaces: Vec::new(),
        };
        PermissionStore::edit(cline, &self.owner.key, |entry| {
            entry.trusted = Some(trusted)
        })
        .map(drop)
    }

    /// Its own files, and what it imports from elsewhere.
    fn parts(&self) -> Vec<PathBuf> {
        let own = &self.owner.files;
        let imported = self
            .entries
            .iter()
            .flat_map(|entry| imports::reachable(entry));
        let real = imported.filter_map(|(file, _)| file.canonicalize().ok());
        let mut parts: Vec<_> = real.filter(|file| !file.starts_with(own)).collect();
        parts.sort();
        parts.dedup();
        parts.insert(0, own.clone());
        parts
    }
}

fn content(parts: &[PathBuf]) -> Result<String, Error> {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(digest::of_tree(part)?);
    }
    Ok(format!("{:x}", hasher.finalize()))
}

fn stamp(parts: &[PathBuf]) -> String {
    let mut hasher = Sha256::new();
    for (path, metadata) in parts.iter().flat_map(|part| digest::walk(part)) {
        hasher.update(path.as_os_str().as_encoded_bytes());
        // No program can set `ctime`.
        let facts = metadata.map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()));
        hasher.update(format!("\0{:?}", facts.ok()));
    }
    format!("{:.32x}", hasher.finalize())
}
