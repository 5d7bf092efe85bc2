//! The one table of paths that no plugin may write, even inside a folder that it may write.
//!
//! The runtime's checks, the read-only mounts, the placeholders and the advice on grants are all
//! derived from it.

use std::path::{Path, PathBuf};

use clinch_base::dirs::Dirs;
use clinch_base::files::{RealPath, children, real_name, real_path};

/// A path in a project from which git or Cline runs something without asking.
#[derive(Clone, Copy)]
enum AutoRun {
    /// A folder at the top of a project, or of any project nested in it.
    Folder(&'static str),
    /// A folder in `.git`, or in the part of `.git` that belongs to a submodule or a work tree.
    GitFolder(&'static str),
    /// A file in the same places.
    GitFile(&'static str),
}

const IN_PROJECT: [AutoRun; 6] = [
    AutoRun::Folder(".cline"),
    AutoRun::Folder(".clinerules/hooks"),
    AutoRun::GitFolder("hooks"),
    AutoRun::GitFile("commondir"),
    AutoRun::GitFile("config"),
    AutoRun::GitFile("config.worktree"),
];

/// What a path of the user's own holds.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    /// API keys or grants. Reading it is never suggested either.
    Settings,
    /// Code that Cline or clinch would run.
    Code,
}

fn of_user(dirs: &Dirs, binary: &Path) -> Vec<(PathBuf, Content)> {
    let settings = [
        dirs.cline.join("clinch"),
        dirs.data.join("settings"),
        dirs.data.join("secrets.json"),
        dirs.global_settings.clone(),
    ];
    let settings = settings.into_iter().chain(mcp_files(dirs));
    let code = dirs.global_plugins.iter().chain(&dirs.global_hooks);
    let code = code.cloned().chain([binary.to_owned()]);
    settings
        .map(|path| (path, Content::Settings))
        .chain(code.map(|path| (path, Content::Code)))
        .collect()
}

/// Returns the user's MCP settings files, which are protected because their commands run
/// unconfined.
pub fn mcp_files(dirs: &Dirs) -> [PathBuf; 2] {
    [dirs.mcp_settings.clone(), dirs.user_mcp()]
}

/// The protected paths that belong to the user, wherever the project is.
pub struct UserPaths(Vec<(RealPath, Content)>);

impl UserPaths {
    pub fn new(dirs: &Dirs, binary: &Path) -> Self {
        let mut paths = Vec::new();
        for (path, content) in of_user(dirs, binary) {
            // Either end of a link could be replaced.
            paths.extend(path.is_symlink().then(|| (real_name(&path), content)));
            paths.push((real_path(&path), content));
        }
        Self(paths)
    }

    pub fn all(&self) -> impl Iterator<Item = &RealPath> {
        self.0.iter().map(|(path, _)| path)
    }

    pub fn settings(&self) -> impl Iterator<Item = &RealPath> {
        let settings = self
            .0
            .iter()
            .filter(|(_, content)| *content == Content::Settings);
        settings.map(|(path, _)| path)
    }
}

/// Whether git or Cline would run what is written at a path, in a project at any depth. With
/// `affects_contents`, the write affects all that is inside the path too, as a rename does.
pub fn is_auto_run(path: &Path, affects_contents: bool) -> bool {
    // Some file systems ignore case.
    let path = PathBuf::from(path.to_string_lossy().to_lowercase());
    let mut names = path.iter();
    loop {
        let rest = names.as_path();
        if names.next().is_none() {
            return false;
        }
        if IN_PROJECT
            .iter()
            .any(|rule| rule.matches(rest, affects_contents))
        {
            return true;
        }
    }
}

impl AutoRun {
    /// `path` is relative to the top of a project.
    fn matches(self, path: &Path, affects_contents: bool) -> bool {
        match (self, path.strip_prefix(".git")) {
            (Self::Folder(folder), _) => {
                path.starts_with(folder) || affects_contents && Path::new(folder).starts_with(path)
            }
            (_, Err(_)) => false,
            (Self::GitFolder(name) | Self::GitFile(name), Ok(inside)) => {
                // `.git` itself may be a file that points git at another folder.
                let holds_it = inside.as_os_str().is_empty()
                    || affects_contents
                        && (inside.starts_with("modules") || inside.starts_with("worktrees"));
                // Names under `refs` and `logs` are skipped: a branch may be called `config`.
                let mut names = inside
                    .iter()
                    .take_while(|it| *it != "refs" && *it != "logs");
                holds_it || names.any(|it| it == name)
            }
        }
    }
}

/// The protected paths of the project in `folder`, whether or not they exist.
pub fn in_project(folder: &Path) -> Vec<RealPath> {
    let git = match folder.ends_with(".git") {
        true => folder.to_owned(),
        false => folder.join(".git"),
    };
    let mut paths = Vec::from_iter(git.is_file().then(|| git.clone()));
    let mut repositories = children(&git.join("modules"));
    repositories.extend(git.is_dir().then_some(git));
    for rule in IN_PROJECT {
        match rule {
            AutoRun::Folder(name) => paths.push(folder.join(name)),
            AutoRun::GitFolder(name) | AutoRun::GitFile(name) => {
                paths.extend(repositories.iter().map(|git| git.join(name)));
            }
        }
    }
    let real = paths.iter().map(|path| real_path(path));
    // Paths that are not UTF-8 are dropped, since the policy is sent to the keeper as JSON.
    real.filter(|path| path.to_str().is_some()).collect()
}

/// The protected folders, relative to the top of a project.
pub fn project_folders() -> impl Iterator<Item = PathBuf> {
    IN_PROJECT.into_iter().filter_map(|rule| match rule {
        AutoRun::Folder(name) => Some(name.into()),
        AutoRun::GitFolder(name) => Some(Path::new(".git").join(name)),
        AutoRun::GitFile(_) => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_git_or_cline_would_run_is_protected() {
        for (path, expected) in [
            (".git/hooks/pre-commit", true),
            ("vendor/x/.GIT/Config", true),
            (".git/modules/a/b/hooks/x", true),
            (".git/commondir", true),
            ("sub/.git", true),
            ("sub/.cline/mcp.json", true),
            (".clinerules/hooks/PreToolUse", true),
            (".clinerules/style.md", false),
            (".git/refs/heads/config", false),
            (".git/index", false),
            (".github/config", false),
            ("src/hooks/use.ts", false),
        ] {
            assert_eq!(is_auto_run(Path::new(path), false), expected, "{path}");
        }
    }
}
