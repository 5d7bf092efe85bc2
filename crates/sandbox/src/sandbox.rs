//! Works out the policy and the environment for each process of a session.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use clinch_base::dirs::Dirs;
use clinch_base::files::{At, children, read_text, real_path};
use clinch_base::{Error, ErrorKind};
use tempfile::TempDir;

use super::advice::Advisor;
use super::gitconfig::GitConfig;
use super::placeholders::Placeholders;
use super::policy::is_within;
use super::{Grants, Permission, Policy, environment, placeholders, system};

pub struct Sandbox {
    pub advisor: Advisor,
    pub home: PathBuf,
    /// Nothing may read the whole of these without a grant.
    personal: [PathBuf; 2],
    binary: PathBuf,
    /// Absent for a trial, and where it would give away too much.
    workspace: Option<PathBuf>,
    /// A check, a test or an install's script, which has a home of its own and no project.
    is_trial: bool,
    placeholders: OnceLock<Placeholders>,
    scratch: OnceLock<Option<(TempDir, GitConfig)>>,
}

/// What one process is started with.
pub struct Enclosure {
    pub policy: Policy,
    pub variables: Vec<(OsString, OsString)>,
    /// Grants that could not be honoured.
    pub warnings: Vec<Error>,
}

impl Sandbox {
    /// Without a workspace, it is for a trial.
    pub fn new(dirs: &Dirs, binary: &Path, workspace: Option<&Path>) -> Self {
        let home = real_path(&env::home_dir().unwrap_or_else(|| dirs.cline.clone()));
        let (personal, binary) = ([home.clone(), real_path(&dirs.cline)], real_path(binary));
        let mut advisor = Advisor::new(dirs, &binary);
        let is_trial = workspace.is_none();
        let workspace = workspace.map(real_path);
        let is_fit = |folder: &PathBuf| !personal.iter().any(|path| path.starts_with(folder));
        advisor.unfit_workspace = workspace.clone().filter(|folder| !is_fit(folder));
        Self {
            workspace: workspace.filter(is_fit),
            advisor,
            home,
            personal,
            binary,
            is_trial,
            placeholders: OnceLock::new(),
            scratch: OnceLock::new(),
        }
    }

    /// Whether the workspace is one that plugins get by default.
    pub fn has_workspace(&self) -> bool {
        self.workspace.is_some()
    }

    /// `private` are real folders of the process's own, and `data` is one that lasts.
    pub fn enclose(
        &self,
        mut read: Vec<PathBuf>,
        mut private: Vec<PathBuf>,
        data: Option<PathBuf>,
        grants: &Grants,
    ) -> Enclosure {
        let mut variables = environment::inherited(grants);
        let mut set = |name: &str, value: &Path| variables.push((name.into(), value.into()));
        let (grants, warnings) = honoured(grants);
        let mut policy = Policy {
            proxies: environment::proxies(&grants),
            grants,
            ..Default::default()
        };
        if let Some(folder) = &self.workspace {
            read.extend(
                repository(folder)
                    .into_iter()
                    .chain(node_modules_above(folder)),
            );
            // A workspace among the settings or the installed plugins is only to be read.
            match is_within(folder, self.advisor.protected()) {
                true => read.push(folder.clone()),
                false => policy.workspace = Some(folder.clone()),
            }
        }
        read.retain(|path| {
            !self
                .personal
                .iter()
                .any(|personal| personal.starts_with(path))
        });

        let is_confined = !policy.grants.is_all();
        let scratch = (is_confined || self.is_trial)
            .then(|| self.scratch())
            .flatten();
        let temporary = scratch.and_then(|(folder, _)| {
            Some(real_path(&TempDir::with_prefix_in("", folder).ok()?.keep()))
        });
        if let Some(data) = data.as_ref().or(temporary.as_ref()) {
            set("CLINCH_PLUGIN_DATA", data);
            if is_confined {
                set("XDG_CACHE_HOME", &data.join(".cache"));
            }
        }
        if let Some(folder) = &temporary {
            set("TMPDIR", folder);
        }
        if self.is_trial {
            let home = temporary.as_ref().map(|folder| folder.join("home"));
            policy.scratch_home = home.filter(|home| fs::create_dir(home).is_ok());
            let home = policy
                .scratch_home
                .clone()
                .unwrap_or_else(|| "/dev/null".into());
            set("HOME", &home);
            set("CLINE_DIR", &home.join(".cline"));
            set("CLINE_DATA_DIR", &home.join(".cline/data"));
            set("XDG_CONFIG_HOME", &home.join(".config"));
            set("XDG_DATA_HOME", &home.join(".local/share"));
        }
        if is_confined {
            set("GIT_CONFIG_NOSYSTEM", Path::new("1"));
            set(
                "GIT_CONFIG_GLOBAL",
                scratch.map_or(Path::new("/dev/null"), |(_, git)| &git.file),
            );
            if let Some(folder) = &policy.workspace {
                self.placeholders.get_or_init(|| Placeholders::hold(folder));
            }
        }

        let shared: Vec<_> = policy.shared().collect();
        let mut system = system::readable(&self.home, &shared);
        let for_git = scratch.iter().flat_map(|(_, git)| &git.readable);
        system.extend(
            for_git
                .filter(|file| file.is_file() && !is_within(file, &shared))
                .cloned(),
        );
        system.push(self.binary.clone());
        let mut protected: Vec<_> = shared.iter().flat_map(|folder| plantable(folder)).collect();
        protected.extend(self.advisor.protected().cloned());
        for file in &self.advisor.mcp_files {
            placeholders::fill_mcp_settings(file, &shared, &protected);
        }
        // Every plugin of the session reads it, and a grant of /tmp would take it in.
        protected.extend(scratch.map(|(_, git)| real_path(&git.folder)));
        private.extend(temporary.into_iter().chain(data));
        (policy.system, policy.read, policy.private, policy.protected) =
            (system, read, private, protected);
        Enclosure {
            policy,
            variables,
            warnings,
        }
    }

    /// `None` where there is no temporary folder to write to.
    fn scratch(&self) -> Option<&(TempDir, GitConfig)> {
        let make = || {
            let mut builder = tempfile::Builder::new();
            let folder = builder
                .prefix("clinch-")
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir()
                .ok()?;
            let placeholders = self
                .workspace
                .as_deref()
                .map(Placeholders::patterns)
                .unwrap_or_default();
            let git = GitConfig::write(&self.home, &folder.path().join("git"), &placeholders);
            Some((folder, git))
        };
        self.scratch.get_or_init(make).as_ref()
    }
}

/// Makes granted folders, which Landlock needs to exist. A path that has become a link since it
/// was granted is left out: the plugin may have made that link.
fn honoured(grants: &Grants) -> (Grants, Vec<Error>) {
    let check = |permission: &Permission| {
        let (Permission::Read(path) | Permission::Write(path)) = permission else {
            return Ok(());
        };
        if real_path(path) != *path {
            let cause = format!(
                "the grant to {permission} is not used, because a link now leads it elsewhere; grant it again"
            );
            return Err(Error::new(ErrorKind::Configuration, cause));
        }
        match permission {
            Permission::Write(_) if !path.exists() => fs::create_dir_all(path).at(path),
            _ => Ok(()),
        }
    };
    let (mut grants, mut warnings) = (grants.clone(), Vec::new());
    grants.retain(|permission| {
        check(permission)
            .map_err(|error| warnings.push(error))
            .is_ok()
    });
    (grants, warnings)
}

/// The places in a project from which git or Cline would run something.
fn plantable(folder: &Path) -> Vec<PathBuf> {
    let git = if folder.ends_with(".git") {
        folder.to_owned()
    } else {
        folder.join(".git")
    };
    let mut paths = vec![folder.join(".cline"), folder.join(".clinerules/hooks")];
    paths.extend(git.is_file().then(|| git.clone()));
    if git.is_dir() {
        for repository in children(&git.join("modules")).into_iter().chain([git]) {
            paths.extend(["hooks", "config", "config.worktree"].map(|name| repository.join(name)));
        }
    }
    paths
        .iter()
        .map(|path| real_path(path))
        .filter(|path| path.to_str().is_some())
        .collect()
}

/// The repository around the workspace, and the one that it is a work tree or a submodule of.
fn repository(workspace: &Path) -> Vec<PathBuf> {
    let Some(top) = workspace
        .ancestors()
        .find(|folder| folder.join(".git").exists())
    else {
        return Vec::new();
    };
    let line = |file: PathBuf| Some(read_text(&file).ok()??.trim().to_owned());
    // A plugin may have written the pointer, so what it points at has to agree.
    let elsewhere = || {
        let git = real_path(&top.join(line(top.join(".git"))?.strip_prefix("gitdir: ")?));
        if is_within(
            &git,
            top.ancestors()
                .skip(1)
                .map(|folder| folder.join(".git/modules")),
        ) {
            return Some(git);
        }
        let points_back = real_path(&git.join(line(git.join("gitdir"))?)) == top.join(".git");
        let common = git
            .parent()
            .filter(|folder| points_back && folder.ends_with("worktrees"))?;
        common
            .parent()
            .filter(|common| common.join("HEAD").is_file())
            .map(Path::to_owned)
    };
    [top.to_owned()].into_iter().chain(elsewhere()).collect()
}

/// A link counts only if it leads to another `node_modules`: a plugin may have made it.
pub fn node_modules_above(path: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = path.ancestors().map(|folder| folder.join("node_modules"));
    let real = folders
        .filter(|folder| folder.is_dir())
        .map(|folder| real_path(&folder));
    real.filter(|folder| folder.ends_with("node_modules"))
}
