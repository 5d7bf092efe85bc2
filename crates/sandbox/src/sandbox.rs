//! Turns grants into a policy and an environment, and spawns a process under them.

use std::ffi::OsString;
use std::os::fd::OwnedFd;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs, io};

use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_base::files::{RealPath, real_path};
use tempfile::TempDir;

use crate::advice::Advisor;
use crate::confined::{Confined, Start};
use crate::gateway::Credentials;
use crate::gitconfig::{GitConfig, References};
use crate::jobs::Registration;
use crate::log::Destination;
use crate::plan::{Plan, Program};
use crate::policy::{Policy, is_within};
use crate::scratch::ScratchFolder;
use crate::surroundings::{Repository, node_modules_above};
use crate::{
    Ability, Content, FileUse, Footing, Grants, Resources, SecretFiles, SecretPattern, Withdrawn,
    environment, protected, system, usable_grants,
};

/// What all the confined processes of one host have in common.
pub struct Sandbox {
    pub advisor: Advisor,
    pub home: RealPath,
    /// The home folder and Cline's. Nothing may read the whole of either without a grant.
    personal: [RealPath; 2],
    binary: PathBuf,
    /// The workspace, unless there is none or it holds a personal folder.
    workspace: Option<RealPath>,
    /// Whether each process gets an empty home in place of the user's.
    has_scratch_home: bool,
    /// It is made at first use.
    scratch: Mutex<Option<Arc<Scratch>>>,
}

/// Holds the processes' temporary folders.
struct Scratch {
    folder: ScratchFolder,
    /// For files that every process reads and none may write.
    shared: RealPath,
    git: GitConfig,
}

/// A process to confine, and what it gets beyond the defaults.
pub struct ProcessSpec {
    pub program: Program,
    pub cwd: PathBuf,
    pub grants: Grants,
    /// The defaults that it does not get.
    pub without: Withdrawn,
    pub resources: Resources,
    /// What the user has added to the list of secrets.
    pub secret_patterns: Vec<SecretPattern>,
    /// Whether the accesses that are allowed are reported too.
    pub is_audited: bool,
    /// Whether a granted name may lead to a private address.
    pub trusts_names: bool,
    pub registration: Option<Registration>,
    /// Where its keeper records what it does. The folder must exist.
    pub log: Option<Destination>,
    /// A folder that all of the user's keepers can lock, and no plugin can open.
    pub lock_folder: Option<PathBuf>,
    /// The plugin's package, or its file if it has none.
    pub own: Option<RealPath>,
    /// The code that it may read.
    pub code: Vec<RealPath>,
    /// Folders of its own, which it may write.
    pub private: Vec<RealPath>,
    /// A folder of its own that outlasts it.
    pub data: Option<RealPath>,
    /// Variables to set. The keeper is started with them and has more rights than its program, so a
    /// plugin must never choose their names.
    pub variables: Vec<(OsString, OsString)>,
    /// Variables of the user's that it does not get, whatever is granted.
    pub withheld: Vec<String>,
    /// A worker's connection to the host, or another program's standard input.
    pub input: Option<OwnedFd>,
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
        let has_scratch_home = workspace.is_none();
        let workspace = workspace.map(real_path);
        let mut advisor = Advisor::new(dirs, binary);
        advisor.closed_workspace = workspace.clone().filter(holds_personal);
        advisor.workspace = workspace.filter(|folder| !holds_personal(folder));
        Self {
            has_scratch_home,
            workspace: advisor.workspace.clone(),
            advisor,
            home,
            personal,
            binary: binary.to_owned(),
            scratch: Mutex::default(),
        }
    }

    /// Whether the workspace is one that plugins may read by default.
    pub fn has_workspace(&self) -> bool {
        self.workspace.is_some()
    }

    /// The files that are secrets as things are now.
    pub fn secret_files(&self, patterns: Vec<SecretPattern>) -> SecretFiles {
        SecretFiles::new(patterns, self.workspace.as_deref())
    }

    /// The one way to run a stranger's code. It blocks, and needs a Tokio runtime's context.
    /// The errors beside the process are warnings, about grants that could not be used.
    pub fn spawn(&self, spec: ProcessSpec) -> io::Result<(Confined, Vec<Error>)> {
        let mut without = spec.without;
        without.retain(|_| !spec.grants.is_all());
        if without.contains(&Ability::Run) && !matches!(spec.program, Program::Worker { .. }) {
            let cause = format!("its plugin may not {}", Ability::Run);
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
        }
        let mut variables = environment::inherited(&spec.grants);
        // A workspace among the settings or the installed plugins is only to be read.
        let is_ordinary = |folder: &&Path| !is_within(folder, self.advisor.protected.all());
        let usable = usable_grants::of(&spec.grants, self.workspace.as_deref().filter(is_ordinary));
        let mut policy = Policy {
            grants: usable.grants,
            without,
            relative_grants: usable.relative,
            read: spec.code,
            private: spec.private,
            sealed: self.advisor.log.clone(),
            secrets: self.secret_files(spec.secret_patterns),
            trusts_names: spec.trusts_names,
            debugger: match &spec.program {
                Program::Worker { inspector, .. } => inspector.map(|it| it.address.ip()),
                _ => None,
            },
            ..Default::default()
        };
        let scratch = self.scratch_for(&policy);
        let scratch = scratch.as_deref();
        let temporary = scratch.and_then(Scratch::new_folder);
        self.open_workspace(&mut policy);
        variables.extend(self.add_private_folders(&mut policy, temporary.clone(), spec.data));
        variables.retain(|(name, _)| spec.withheld.iter().all(|withheld| name != &**withheld));
        self.add_system(&mut policy, scratch);
        self.protect(&mut policy, spec.own, scratch);
        variables.extend(self.git_variables(&policy, scratch));

        let mut credentials = Credentials::for_grants(&policy.grants);
        if let Some(scratch) = scratch {
            variables.extend(credentials.add_authority(&scratch.shared)?);
        }
        variables.extend(spec.variables);

        let temporary = temporary.map(PathBuf::from);
        let start = Start {
            footing: Footing::of(&policy, temporary.clone()),
            binary: &self.binary,
            cwd: &spec.cwd,
            variables,
            input: spec.input,
            output: spec.output,
        };
        let plan = Plan {
            scratch: scratch.map(|it| it.folder.path().to_owned()),
            temporary,
            lock_folder: spec.lock_folder,
            program: spec.program,
            policy,
            resources: spec.resources,
            is_audited: spec.is_audited,
            registration: spec.registration,
            log: spec.log.map(|log| (log, spec.grants)),
        };
        Ok((
            Confined::start(start, &plan, &credentials)?,
            usable.warnings,
        ))
    }

    fn open_workspace(&self, policy: &mut Policy) {
        if let Some(folder) = &self.workspace {
            policy.workspace = Some(folder.clone());
            let mut readable = vec![folder.clone()];
            readable.extend(node_modules_above(folder));
            if let Some(repository) = Repository::around(folder) {
                let config = repository.config();
                let found = References::of(&config, &repository.top, &self.home);
                let hooks = found.hooks.iter().flat_map(|it| protected::both_ends(it));
                policy.protected.extend(hooks.chain(found.includes.clone()));
                policy.git_includes = found.includes;
                readable.extend(repository.folders());
            }
            if !policy.without.contains(&Ability::Workspace) {
                policy.read.splice(..0, readable);
            }
        }
        let holds_personal = |path: &RealPath| self.personal.iter().any(|it| it.starts_with(path));
        policy.read.retain(|path| !holds_personal(path));
    }

    /// Returns the variables that lead programs to those folders.
    fn add_private_folders(
        &self,
        policy: &mut Policy,
        temporary: Option<RealPath>,
        data: Option<RealPath>,
    ) -> Vec<(OsString, OsString)> {
        let mut variables = Vec::new();
        let mut set = |name: &str, value: &Path| variables.push((name.into(), value.into()));
        if let Some(data) = data.as_ref().or(temporary.as_ref()) {
            set("CLINCH_PLUGIN_DATA", data);
            if !policy.grants.is_all() {
                set("XDG_CACHE_HOME", &data.join(".cache"));
                // A plugin that could write the user's own would choose what `npx` runs.
                set("npm_config_cache", &data.join(".npm"));
                set("npm_config_update_notifier", "false".as_ref());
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
        policy.private.extend(temporary.into_iter().chain(data));
        variables
    }

    fn add_system(&self, policy: &mut Policy, scratch: Option<&Scratch>) {
        // Another plugin may have been let write the workspace.
        let shared = policy.grants.writable().chain(self.workspace.as_deref());
        let shared: Vec<_> = shared.collect();
        let mut system = system::readable(&self.home, &shared);
        if let Some(scratch) = scratch {
            let for_git = scratch.git.readable.iter();
            let for_git = for_git.filter(|file| file.is_file() && !is_within(file, &shared));
            system.extend(for_git.cloned());
            system.push(scratch.shared.to_path_buf());
        }
        system.push(self.binary.clone());
        policy.system = system;
    }

    fn protect(&self, policy: &mut Policy, own: Option<RealPath>, scratch: Option<&Scratch>) {
        // A package that holds the workspace or the home is the user's, secrets and all.
        let users = || self.workspace.iter().chain(&self.personal);
        policy.own = own.filter(|own| !users().any(|it| it.starts_with(own)));
        let mut paths = Vec::from_iter(self.advisor.protected.all().cloned());
        if policy.grants.writable().next().is_some() {
            let projects = policy.grants.writable().chain(self.workspace.as_deref());
            paths.extend(projects.flat_map(protected::linked_from));
            if let Some(scratch) = scratch {
                paths.push(scratch.shared.clone());
                let workspace = self.workspace.as_deref().unwrap_or(&self.home);
                let sources = scratch.git.sources.iter();
                paths.extend(sources.flat_map(|it| protected::both_ends(&workspace.join(it))));
            }
        }
        // By changing its files, or which package it is in, a plugin could make a secret its own.
        if let Some(own) = &policy.own {
            let workspace = self.workspace.as_deref().unwrap_or(own);
            let above = own.ancestors().skip(1);
            let above =
                above.filter(|folder| folder.starts_with(workspace) && *folder != workspace);
            paths.extend(above.map(|folder| real_path(&folder.join("package.json"))));
            paths.push(own.clone());
        }
        policy.protected.extend(paths);
        // The policy is sent to the keeper as JSON.
        policy.protected.retain(|path| path.to_str().is_some());
    }

    fn git_variables(
        &self,
        policy: &Policy,
        scratch: Option<&Scratch>,
    ) -> Vec<(OsString, OsString)> {
        if policy.grants.is_all() {
            return Vec::new();
        }
        let config = scratch.map_or("/dev/null".as_ref(), |it| it.git.file.as_os_str());
        let mut variables = vec![
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
            ("GIT_CONFIG_GLOBAL".into(), config.into()),
        ];
        // Or `git status` would try to refresh the index, and that refusal would be reported.
        let is_read_only = |workspace: &RealPath| {
            let index = workspace.join(".git/index");
            policy
                .writing(&index, FileUse::Write, Content::Unread)
                .is_refusal()
        };
        if self.workspace.as_ref().is_some_and(is_read_only) {
            variables.push(("GIT_OPTIONAL_LOCKS".into(), "0".into()));
        }
        variables
    }

    /// An unconfined process that uses the user's home gets `None`, and so does any if the folder
    /// cannot be made.
    fn scratch_for(&self, policy: &Policy) -> Option<Arc<Scratch>> {
        if !self.has_scratch_home && policy.grants.is_all() {
            return None;
        }
        let mut scratch = self.scratch.lock().unwrap();
        if !scratch.as_ref().is_some_and(|it| it.is_whole()) {
            *scratch = Scratch::create(&self.home).map(Arc::new);
        }
        scratch.clone()
    }
}

impl Scratch {
    fn create(home: &RealPath) -> Option<Self> {
        let folder = ScratchFolder::create().ok()?;
        let shared = real_path(&folder.path().join("shared"));
        fs::create_dir(&shared).ok()?;
        Some(Self {
            git: GitConfig::write(home, &shared),
            folder,
            shared,
        })
    }

    fn is_whole(&self) -> bool {
        self.folder.exists() && self.git.file.exists()
    }

    fn new_folder(&self) -> Option<RealPath> {
        let folder = TempDir::with_prefix_in("", self.folder.path()).ok()?;
        Some(real_path(&folder.keep()))
    }
}
