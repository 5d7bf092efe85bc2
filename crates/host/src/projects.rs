//! What the projects around the workspace demand of a host: their locked plugins, and their policies.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use clinch_base::dirs::Dirs;
use clinch_base::files::Stamp;
use clinch_base::protocol::Hook;
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::advice::quoted;
use clinch_store::current::Current;
use clinch_store::inventory::Root;
use clinch_store::permissions::PermissionStore;
use clinch_store::plugin_package::is_package;
use clinch_store::project::policy::Policy;
use clinch_store::project::standing::{Judged, Met, Standing, Unmet};
use clinch_store::project::{Project, Search};
use clinch_store::tool_policies::{ByTool, ToolPolicies, ToolPolicy};
use clinch_store::{journal, trust};
use clinch_tools::BuiltIn;

use crate::config::{HostConfig, Purpose};
use crate::host::Host;
use crate::plugin::Plugin;

pub struct Projects {
    /// As it was when the host was built.
    pub search: Arc<Search>,
    /// Its files, and their stamps from before any was read.
    files: Vec<(PathBuf, Stamp)>,
    /// Gives the projects as they are now.
    search_again: Arc<dyn Fn() -> Arc<Search> + Send + Sync>,
    /// A new value whenever one of their files has changed.
    revision: Current<()>,
    at_start: OnceLock<AtStart>,
}

struct AtStart {
    /// The revision that was in force, if it lacked no guard.
    sound_revision: Option<Arc<()>>,
    /// The locked installs that were selected.
    installs: Vec<Met>,
}

impl AtStart {
    /// A session learns a plugin's hooks once, so a later version guards only if the first one did.
    fn runs(&self, guard: &Met) -> bool {
        self.installs.iter().any(
            |Met {
                 locked, install, ..
             }| {
                *install == guard.install
                    && (locked.guard == Some(true) || locked.plugin == guard.locked.plugin)
            },
        )
    }
}

impl Projects {
    /// Only live use has any: a check's scratch folder may lie in a project.
    pub fn find(dirs: &Dirs, config: &HostConfig, purpose: &Purpose) -> Self {
        let (dirs, is_live) = (dirs.clone(), matches!(purpose, Purpose::Live));
        let (workspace, others) = (config.workspace.clone(), config.other_projects.clone());
        let find = move || {
            let mut search = Search::from(&dirs, &workspace);
            others.iter().for_each(|folder| search.add(&dirs, folder));
            search
        };
        let search = Arc::new(if is_live { find() } else { Search::default() });
        let first = search.clone();
        let search_again = move || {
            let later = first.is_outdated().then(&find);
            let later = later.filter(|it| it.projects != first.projects);
            later.map_or_else(|| first.clone(), Arc::new)
        };
        let stamped = |file: PathBuf| (file.clone(), Stamp::of(file));
        Self {
            files: Vec::from_iter(search.files().into_iter().map(stamped)),
            revision: Current::of_all(search.files(), || Ok(())),
            at_start: OnceLock::new(),
            search_again: Arc::new(search_again),
            search,
        }
    }

    /// The user's permissions, with what the projects add and take away.
    pub fn permissions(&self, dirs: &Dirs) -> Current<PermissionStore> {
        let (dirs, search) = (dirs.clone(), self.search_again.clone());
        let files = self.files_and([PermissionStore::path(&dirs.cline)]);
        Current::of_all(files, move || {
            let mut permissions = PermissionStore::read(&dirs.cline)?;
            for policy in Policy::read_all(&search().projects)? {
                policy.apply_to_plugins(&dirs, &mut permissions);
            }
            Ok(permissions)
        })
    }

    /// The user's tool policies for the workspace, with those of the projects.
    pub fn tool_policies(&self, cline: &Path, workspace: &Path) -> Current<ByTool> {
        let (cline, workspace) = (cline.to_owned(), workspace.to_owned());
        let search = self.search_again.clone();
        let files = self.files_and([ToolPolicies::path(&cline), PermissionStore::path(&cline)]);
        Current::of_all(files, move || {
            let mut tools = ToolPolicies::read(&cline)?.within(&workspace);
            for policy in read_policies(&search().projects)? {
                if !policy.tools.is_empty() {
                    policy.apply_to_tools(&PermissionStore::read(&cline)?, &mut tools);
                }
            }
            Ok(tools)
        })
    }

    fn files_and<const N: usize>(&self, others: [PathBuf; N]) -> Vec<PathBuf> {
        self.search.files().into_iter().chain(others).collect()
    }
}

/// A restriction that is written for an alias of a built-in tool holds for that tool.
fn read_policies(projects: &[Project]) -> Result<Vec<Policy>, Error> {
    let mut policies = Policy::read_all(projects)?;
    for Policy { tools, .. } in &mut policies {
        for (name, policy) in tools.clone() {
            if let Some(tool) = BuiltIn::named(&name).filter(|_| policy != ToolPolicy::Auto) {
                let joint = tools.entry(tool.name().to_owned()).or_insert(policy);
                *joint = policy.max(*joint);
            }
        }
    }
    Ok(policies)
}

impl Host {
    /// The files whose change may alter what the projects demand, as they were at the start.
    pub fn project_files(&self) -> &[(PathBuf, Stamp)] {
        &self.projects.files
    }

    /// Holds the projects' plugins against their locks, for the selection that this host will run.
    pub(crate) fn check_locks(&self, plugins: &[Judged]) -> Standing {
        let (search, revision) = (&self.projects.search, self.projects.revision.get().ok());
        let standing = self.standing(search, plugins);
        let is_sound = || {
            self.refusal_by(&standing).is_none()
                && Arc::ptr_eq(search, &(self.projects.search_again)())
        };
        self.projects.at_start.get_or_init(|| AtStart {
            sound_revision: revision.filter(|_| is_sound()),
            installs: standing.met.clone(),
        });
        standing
    }

    /// No other plugin of its name replaces such a one.
    pub fn is_locked_guard(&self, plugin: &Plugin) -> bool {
        let mut locked = self
            .projects
            .at_start
            .get()
            .into_iter()
            .flat_map(|it| &it.installs);
        plugin.has_hook(Hook::BeforeTool.name())
            && locked.any(|it| it.install == *plugin.worker.identity().owner.path)
    }

    /// The answer to every tool call while a locked guard is not running as it is locked now. It
    /// costs no more than a look at the files' stamps, unless one of them has changed.
    pub fn lock_refusal(&self) -> Option<Error> {
        let at_start = self.projects.at_start.get()?;
        let revisions = (at_start.sound_revision.as_ref()).zip(self.projects.revision.get().ok());
        if revisions.is_some_and(|(then, now)| Arc::ptr_eq(then, &now)) {
            return None;
        }
        let search = (self.projects.search_again)();
        let plugins = self.project_plugins(&search.roots(&self.dirs));
        let standing = self.standing(&search, &plugins);
        self.refusal_by(&standing).or_else(|| {
            let mut guards = standing.met.iter().filter(|it| it.locked.may_be_guard());
            let late = guards.find(|it| !at_start.runs(it))?;
            let name = &late.locked.plugin.name;
            Some(Error::new(
                ErrorKind::Refused,
                format!("the project's locked plugin {name:?} was installed after this session began; start the session again"),
            ))
        })
    }

    /// Corrects the entries that Cline has found for a session. It looks in one folder only, and
    /// knows of no lock. What is wrong is a warning, and [`lock_refusal`](Self::lock_refusal) tells
    /// what follows from it.
    pub fn complete_selection(&self, found: &[PathBuf]) -> Vec<PathBuf> {
        let _paused = journal::pause_changes(&self.dirs.cline);
        let plugins = self.project_plugins(&self.roots);
        let standing = self.check_locks(&plugins);
        let notices = self.project_warnings();
        (lock_failures(&standing).chain(notices)).for_each(|warning| self.warn(warning));

        let is_searched = |folder: &&PathBuf| found.iter().any(|it| it.starts_with(folder));
        let searched: Vec<_> = self.plugin_folders().filter(is_searched).collect();
        let overlooked = plugins.iter().flat_map(|(plugin, _)| &plugin.entries);
        let overlooked = overlooked.filter(|entry| {
            let is_searched = searched.iter().any(|folder| entry.starts_with(folder));
            !is_searched && !is_package(entry) && !self.disables(entry)
        });
        let packages = self.packages_beyond_cline();
        let all = overlooked.chain(&packages).chain(found);
        all.filter(|entry| !standing.left_out.contains(entry))
            .cloned()
            .collect()
    }

    /// What the projects ask for in vain, and the folders that were not taken for projects.
    pub(crate) fn project_warnings(&self) -> Vec<Error> {
        let search = &self.projects.search;
        let policies = Policy::read_all(&search.projects).unwrap_or_default();
        let permissions = self.latest_permissions();
        let warnings = (policies.iter()).flat_map(|it| it.warnings(&self.dirs, &permissions));
        search.passed_over.iter().cloned().chain(warnings).collect()
    }

    /// What to do about a tool whose stored policy is `Disabled`.
    pub fn how_to_enable(&self, tool: &str) -> String {
        let policies = read_policies(&(self.projects.search_again)().projects).unwrap_or_default();
        let disables = |it: &&Policy| it.tools.get(tool) == Some(&ToolPolicy::Disabled);
        match policies.iter().find(disables) {
            Some(policy) => format!("the project's {} says so", policy.path.display()),
            None => format!("`clinch tool reset {}` enables it", quoted(tool)),
        }
    }

    /// The refusal for every tool call, if the locks name a guard that cannot be loaded.
    pub(crate) fn refusal_by(&self, standing: &Standing) -> Option<Error> {
        let fails_open = |entry: &PathBuf| self.identify(entry).limits.fails_open();
        let unmet = standing.unmet.iter();
        let mut guards = unmet.filter(|it| it.may_be_guard() && !it.entries.iter().any(fails_open));
        let consequence = "until then calls are refused, because a guard may be missing";
        if let Some(damage) = standing.unreadable.first() {
            return Some(damage.clone().leading_to(ErrorKind::Refused, consequence));
        }
        let guard = guards.next()?;
        let words = format!("disable {}", quoted(&guard.locked.plugin.name));
        let disable = guard.project.command(&words);
        let consequence =
            format!("{consequence}; if you do not want its code, `{disable}` does without it");
        Some(
            guard
                .to_error()
                .leading_to(ErrorKind::Refused, &consequence),
        )
    }

    fn project_plugins(&self, roots: &[Root]) -> Vec<Judged> {
        trust::judge(trust::in_project(roots), &self.latest_permissions())
    }

    /// The user may disable a locked plugin as any other, even one that is not installed.
    fn standing(&self, search: &Search, plugins: &[Judged]) -> Standing {
        let mut standing = Standing::of(&search.projects, plugins);
        let is_off = |all: &[PathBuf]| !all.is_empty() && all.iter().all(|it| self.disables(it));
        standing
            .unmet
            .retain(|it| !is_off(&it.entries) && !self.disables(&it.stand_in()));
        standing
    }
}

pub(crate) fn lock_failures(standing: &Standing) -> impl Iterator<Item = Error> {
    let unmet = standing.unmet.iter().map(Unmet::to_error);
    standing.unreadable.iter().cloned().chain(unmet)
}
