//! Turns grants into a policy and an environment, and spawns a process under them.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, io};

use clinch_base::dirs::Dirs;
use clinch_base::files::{At, RealPath, real_path};
use clinch_base::{Error, ErrorKind};
use tempfile::TempDir;

use crate::advice::Advisor;
use crate::confined::Confined;
use crate::gitconfig::GitConfig;
use crate::grants::{Grants, Permission};
use crate::placeholders::{self, Placeholders};
use crate::plan::{Plan, Program};
use crate::policy::{Policy, is_within};
use crate::surroundings::{node_modules_above, repository};
use crate::{environment, protected, system};

/// What all the confined processes of one host have in common.
pub struct Sandbox {
    pub advisor: Advisor,
    pub home: RealPath,
    /// The home folder and Cline's. Nothing may read the whole of either without a grant.
    personal: [RealPath; 2],
    binary: PathBuf,
    mcp_files: [PathBuf; 2],
    /// The workspace, unless there is none or it holds a personal folder.
    workspace: Option<RealPath>,
    /// Whether each process gets an empty home in place of the user's.
    has_scratch_home: bool,
    placeholders: OnceLock<Placeholders>,
    /// Holds the processes' temporary folders. `None` if it cannot be made.
    scratch: OnceLock<Option<(TempDir, GitConfig)>>,
}

/// A process to confine, and what it gets beyond the defaults.
pub struct ProcessSpec {
    pub program: Program,
    pub cwd: PathBuf,
    pub grants: Grants,
    pub memory_mib: Option<u32>,
    /// The plugin's own files, which it may read.
    pub code: Vec<RealPath>,
    /// Folders of its own, which it may write.
    pub private: Vec<RealPath>,
    /// A folder of its own that outlasts it.
    pub data: Option<RealPath>,
    /// Variables to set. The keeper is started with them and is not confined, so a plugin must
    /// never choose their names.
    pub variables: Vec<(OsString, OsString)>,
    /// Variables of the user's that it does not get, whatever is granted.
    pub withheld: Vec<String>,
    /// Where its standard output and error go, if not where ours do.
    pub output: Option<OwnedFd>,
}

impl Sandbox {
    /// Without a workspace, processes see no project and have a home of their own.
    pub fn new(dirs: &Dirs, binary: &Path, workspace: Option<&Path>) -> Self {
        let home = real_path(&env::home_dir().unwrap_or_else(|| dirs.cline.clone()));
        let personal = [home.clone(), real_path(&dirs.cline)];
        let holds_personal =
            |folder: &RealPath| personal.iter().any(|path| path.starts_with(folder));
        let workspace = workspace.map(real_path);
        let mut advisor = Advisor::new(dirs, binary);
        advisor.closed_workspace = workspace.clone().filter(holds_personal);
        Self {
            has_scratch_home: workspace.is_none(),
            workspace: workspace.filter(|folder| !holds_personal(folder)),
            advisor,
            home,
            personal,
            binary: binary.to_owned(),
            mcp_files: protected::mcp_files(dirs),
            placeholders: OnceLock::new(),
            scratch: OnceLock::new(),
        }
    }

    /// Whether the workspace is one that plugins get by default.
    pub fn has_workspace(&self) -> bool {
        self.workspace.is_some()
    }

    /// The one way to run a stranger's code. It blocks, and needs a Tokio runtime's context.
    /// The errors beside the process are warnings, about grants that could not be used.
    pub fn spawn(&self, spec: ProcessSpec) -> io::Result<(Confined, Vec<Error>)> {
        let mut variables = environment::inherited(&spec.grants);
        variables.retain(|(name, _)| spec.withheld.iter().all(|withheld| name != &**withheld));
        let (grants, warnings) = usable(&spec.grants);
        let mut policy = Policy {
            proxies: environment::proxies(&grants),
            grants,
            read: spec.code,
            private: spec.private,
            ..Default::default()
        };
        self.open_workspace(&mut policy);
        variables.extend(self.add_private_folders(&mut policy, spec.data));
        self.add_system(&mut policy);
        self.protect(&mut policy);
        variables.extend(spec.variables);

        let plan = Plan {
            program: spec.program,
            policy,
            memory_mib: spec.memory_mib,
        };
        let process = Confined::start(&self.binary, &plan, &spec.cwd, variables, spec.output)?;
        Ok((process, warnings))
    }

    fn open_workspace(&self, policy: &mut Policy) {
        if let Some(folder) = &self.workspace {
            policy.read.extend(repository(folder));
            policy.read.extend(node_modules_above(folder));
            // A workspace among the settings or the installed plugins is only to be read.
            match is_within(folder, self.advisor.protected.all()) {
                true => policy.read.push(folder.clone()),
                false => policy.workspace = Some(folder.clone()),
            }
        }
        let holds_personal = |path: &RealPath| self.personal.iter().any(|it| it.starts_with(path));
        policy.read.retain(|path| !holds_personal(path));
    }

    /// Returns the variables that lead programs to those folders.
    fn add_private_folders(
        &self,
        policy: &mut Policy,
        data: Option<RealPath>,
    ) -> Vec<(OsString, OsString)> {
        let mut variables = Vec::new();
        let mut set = |name: &str, value: &Path| variables.push((name.into(), value.into()));
        let (is_confined, scratch) = (!policy.grants.is_all(), self.scratch_for(policy));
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
        if self.has_scratch_home {
            let home = temporary.as_ref().map(|folder| folder.join("home"));
            policy.scratch_home = home.filter(|home| fs::create_dir(home).is_ok());
            let home = policy
                .scratch_home
                .as_deref()
                .unwrap_or("/dev/null".as_ref());
            set("HOME", home);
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
        }
        policy.private.extend(temporary.into_iter().chain(data));
        variables
    }

    fn add_system(&self, policy: &mut Policy) {
        let shared: Vec<_> = policy.shared_writable().collect();
        let mut system = system::readable(&self.home, &shared);
        let for_git = self
            .scratch_for(policy)
            .into_iter()
            .flat_map(|(_, git)| &git.readable);
        system.extend(
            for_git
                .filter(|file| file.is_file() && !is_within(file, &shared))
                .cloned(),
        );
        system.push(self.binary.clone());
        policy.system = system;
    }

    fn protect(&self, policy: &mut Policy) {
        if let Some(folder) = policy
            .workspace
            .as_ref()
            .filter(|_| !policy.grants.is_all())
        {
            self.placeholders.get_or_init(|| Placeholders::hold(folder));
        }
        let shared: Vec<_> = policy.shared_writable().collect();
        let mut paths: Vec<_> = shared
            .iter()
            .flat_map(|folder| protected::in_project(folder))
            .collect();
        paths.extend(self.advisor.protected.all().cloned());
        for file in &self.mcp_files {
            placeholders::fill_mcp_settings(file, &shared, &paths);
        }
        // Every plugin reads these git settings, and a grant of /tmp would take them in.
        paths.extend(
            self.scratch_for(policy)
                .map(|(_, git)| real_path(&git.folder)),
        );
        policy.protected = paths;
    }

    /// Returns the shared scratch folder and git settings, making them at first use. An unconfined
    /// process that uses the user's home gets `None`.
    fn scratch_for(&self, policy: &Policy) -> Option<&(TempDir, GitConfig)> {
        let make = || {
            let folder = tempfile::Builder::new()
                .prefix("clinch-")
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir()
                .ok()?;
            let ignored = self.workspace.as_deref().map(Placeholders::patterns);
            let git = GitConfig::write(
                &self.home,
                &folder.path().join("git"),
                &ignored.unwrap_or_default(),
            );
            Some((folder, git))
        };
        let is_needed = self.has_scratch_home || !policy.grants.is_all();
        is_needed.then(|| self.scratch.get_or_init(make).as_ref())?
    }
}

/// Returns the grants that can be used, and why the others cannot. It makes granted folders, since
/// Landlock needs them to exist. A path that has become a link since it
/// was granted is left out: the plugin may have made that link.
fn usable(grants: &Grants) -> (Grants, Vec<Error>) {
    let check = |permission: &Permission| {
        let (Permission::Read(path) | Permission::Write(path)) = permission else {
            return Ok(());
        };
        if *real_path(path) != **path {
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
