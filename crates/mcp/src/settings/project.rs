//! Consent to a project's `.cline/mcp.json`, whose commands run unconfined.

use std::path::{Path, PathBuf};

use clinch_base::{Error, ErrorKind};
use clinch_store::owner::OwnerId;
use clinch_store::permissions::{PermissionStore, Trusted};
use clinch_store::trust::REMEDY;

use super::document::{Entries, edit_freely};
use super::{Configured, File, Standing};

const FILE: &str = ".cline/mcp.json";

pub fn path(workspace: &Path) -> PathBuf {
    workspace.join(FILE)
}

fn owner(file: &Path) -> OwnerId {
    OwnerId::of_project_file(file.ancestors().nth(2).unwrap_or(file), FILE)
}

/// What trust is tied to. Layout and comments are no part of it.
fn content(entries: &Entries) -> String {
    serde_json::Value::from(entries.clone()).to_string()
}

pub(super) fn untrusted(file: &Path, cause: &str) -> Error {
    Error::new(ErrorKind::Untrusted, format!("{}: {cause}", file.display()))
}

/// Marks the entries that the user has not agreed to, and says why.
pub(super) fn hold_back(
    file: &mut File,
    own: &[File],
    permissions: &PermissionStore,
) -> Vec<Error> {
    let cause = match permissions.get(&owner(&file.path)).trusted {
        _ if file.entries.is_empty() => return Vec::new(),
        None => "its MCP servers came with the project, and are not trusted",
        Some(trusted) if !trusted.is_of(&content(&file.document.entries)) => {
            "it has changed since you trusted it"
        }
        Some(trusted) => {
            let usurpers = (file.entries.iter_mut()).filter(|entry| {
                is_taken(&entry.name, own) && !trusted.replaces.contains(&entry.name)
            });
            let problems = usurpers.map(|entry| {
                entry.standing = Standing::Untrusted;
                untrusted(&file.path, &format!(
                    "MCP server {:?} has the name of one of yours, which is used; `clinch plugin trust` lets the project's replace it",
                    entry.name
                ))
            });
            return problems.collect();
        }
    };
    let problem = untrusted(&file.path, &format!("{cause}; {REMEDY}"));
    file.entries
        .iter_mut()
        .for_each(|entry| entry.standing = Standing::Untrusted);
    vec![problem]
}

impl Configured {
    /// The project's file, if it has one.
    pub fn project(&self) -> Option<&File> {
        self.files.first().filter(|file| file.is_project())
    }

    /// The names of the user's own servers that the project's file has too.
    pub fn contested(&self) -> Vec<String> {
        let entries = self.project().into_iter().flat_map(|file| &file.entries);
        let names = entries.map(|entry| entry.name.clone());
        names
            .filter(|name| is_taken(name, &self.files[1..]))
            .collect()
    }

    /// Trusts the project's file as it was read, or takes the trust back.
    pub fn set_trust(&self, cline: &Path, is_trusted: bool) -> Result<(), Error> {
        let Some(file) = self.project() else {
            return Ok(());
        };
        let trusted = Trusted::text(&content(&file.document.entries), self.contested());
        PermissionStore::edit(cline, &owner(&file.path), |entry| {
            entry.trusted = is_trusted.then_some(trusted)
        })
        .map(drop)
    }
}

/// The user's own change to a file that was trusted, or had no servers, leaves it trusted.
pub(super) fn edit<T>(
    cline: &Path,
    path: &Path,
    change: impl FnOnce(&mut Entries) -> Result<T, Error>,
) -> Result<T, Error> {
    let (was_empty, before, outcome, after) = edit_freely(path, |entries| {
        Ok((
            entries.is_empty(),
            content(entries),
            change(entries)?,
            content(entries),
        ))
    })?;
    PermissionStore::edit(cline, &owner(path), |entry| {
        match entry.trusted.take_if(|trusted| trusted.is_of(&before)) {
            Some(trusted) => entry.trusted = Some(Trusted::text(&after, trusted.replaces)),
            None if was_empty => entry.trusted = Some(Trusted::text(&after, Vec::new())),
            None => {}
        }
    })?;
    Ok(outcome)
}

fn is_taken(name: &str, own: &[File]) -> bool {
    own.iter()
        .any(|file| file.document.entries.contains_key(name))
}
