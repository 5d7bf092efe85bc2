//! Consent to a project's `.cline/mcp.json`, whose commands run unconfined.

use std::path::{Path, PathBuf};

use super::document::Entries;
use super::{File, Standing};
use crate::permissions::Ledger;
use crate::store::files::real_path;
use crate::{Error, ErrorKind};

pub const REMEDY: &str = "read it, then run `clinch plugin trust` in the project";

pub fn path(workspace: &Path) -> PathBuf {
    workspace.join(".cline/mcp.json")
}

/// Links within the project are not followed, or a link to a trusted project's file would have
/// that file's commands run among this project's scripts.
fn key(file: &Path) -> String {
    let workspace = file.ancestors().nth(2).unwrap_or(file);
    path(&real_path(workspace)).display().to_string()
}

/// What trust is tied to. Layout and comments are no part of it.
fn content(entries: &Entries) -> String {
    serde_json::Value::from(entries.clone()).to_string()
}

/// Marks the entries that the user has not agreed to, and says why.
pub fn hold_back(file: &mut File, own: &[File], ledger: &Ledger) -> Vec<Error> {
    let untrusted = |cause: &str| {
        Error::new(
            ErrorKind::Untrusted,
            format!("{}: {cause}", file.path.display()),
        )
    };
    let cause = match ledger.get(&key(&file.path)).trusted {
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
                untrusted(&format!(
                    "MCP server {:?} has the name of one of yours, which is used; `clinch plugin trust` lets the project's replace it",
                    entry.name
                ))
            });
            return problems.collect();
        }
    };
    let problem = untrusted(&format!("{cause}; {REMEDY}"));
    file.entries
        .iter_mut()
        .for_each(|entry| entry.standing = Standing::Untrusted);
    vec![problem]
}

fn is_taken(name: &str, own: &[File]) -> bool {
    own.iter()
        .any(|file| file.document.entries.contains_key(name))
}
