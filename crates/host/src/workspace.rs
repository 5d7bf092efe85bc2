//! The workspace, and what plugins are told about it.
//!
//! Git's files are read directly. This runs at every start, and starting git or libgit2 takes
//! longer than the rest of it.

use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_base::files::{absolute, read_text};
use clinch_base::redact::redact;
use serde::Serialize;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceInfo {
    root_path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    associated_remote_urls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latest_git_commit_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latest_git_branch_name: Option<String>,
}

/// The folder as an absolute path, if it can be a workspace.
pub fn check(folder: &Path) -> Result<PathBuf, Error> {
    let folder = absolute(folder);
    match folder.metadata() {
        Ok(metadata) if metadata.is_dir() => Ok(folder),
        Ok(_) => Err(Error::file(&folder, "the workspace must be a folder")),
        Err(error) => Err(Error::file(
            &folder,
            format!("it cannot be the workspace: {error}"),
        )),
    }
}

pub fn info(workspace: &Path) -> WorkspaceInfo {
    let mut info = WorkspaceInfo {
        root_path: workspace.to_string_lossy().into_owned(),
        hint: workspace
            .file_name()
            .map(|name| name.to_string_lossy().into_owned()),
        ..Default::default()
    };
    let Some(git) = workspace.ancestors().find_map(git_folder) else {
        return info;
    };
    // A linked work tree has its own HEAD, and shares the rest.
    let common = git.join(read(&git.join("commondir")).unwrap_or_default());
    let head = read(&git.join("HEAD")).unwrap_or_default();
    // The reftable format leaves ".invalid" here.
    let branch = head
        .strip_prefix("ref: refs/heads/")
        .filter(|name| !name.starts_with('.'));
    let commit = branch.map_or(Some(head.clone()), |branch| commit_of(&common, branch));
    info.latest_git_commit_hash = commit.filter(|hash| is_hash(hash));
    info.latest_git_branch_name = branch.map(str::to_owned);
    info.associated_remote_urls = remotes(&read(&common.join("config")).unwrap_or_default());
    info
}

fn git_folder(folder: &Path) -> Option<PathBuf> {
    let dot_git = folder.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    Some(folder.join(read(&dot_git)?.strip_prefix("gitdir: ")?))
}

fn commit_of(git: &Path, branch: &str) -> Option<String> {
    let reference = format!("refs/heads/{branch}");
    read(&git.join(&reference)).or_else(|| {
        let packed = read(&git.join("packed-refs"))?;
        let mut lines = packed.lines().filter_map(|line| line.split_once(' '));
        lines
            .find(|(_, name)| *name == reference)
            .map(|(hash, _)| hash.to_owned())
    })
}

fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Each remote as `name: url`, which is Cline's form.
fn remotes(config: &str) -> Vec<String> {
    let mut remotes = Vec::new();
    let mut remote = None;
    for line in config.lines().map(str::trim) {
        if line.starts_with('[') {
            remote = line
                .strip_prefix("[remote \"")
                .and_then(|rest| rest.strip_suffix("\"]"));
        } else if let Some((key, url)) = line.split_once('=')
            && key.trim() == "url"
            && let Some(name) = remote.take()
        {
            remotes.push(format!("{name}: {}", redact(url.trim().trim_matches('"'))));
        }
    }
    remotes
}

fn read(path: &Path) -> Option<String> {
    Some(read_text(path).ok()??.trim().to_owned())
}
