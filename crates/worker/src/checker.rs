//! The runtime's half of confinement. It judges each access by the policy and tells the host, so
//! that a call which fails of a refusal can say so. Where there is no broker, it is the only check.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use clinch_base::files::{real_name, real_path};
use clinch_base::protocol::MAX_ACCESSES;
use clinch_sandbox::{
    Ability, Access, Content, FileUse, Permission, Policy, Verdict, WORKSPACE, has_git_credentials,
};

use super::{callers, channel};

/// This is unset where nothing is checked or recorded, as under `node`.
static CHECKER: OnceLock<PermissionChecker> = OnceLock::new();

pub struct PermissionChecker {
    pub policy: Policy,
    pub is_audited: bool,
    /// Whether the kernel confines the process too.
    pub is_kernel_enforced: bool,
    /// The folder that the process started in.
    start: Option<PathBuf>,
    reported: Mutex<BTreeSet<Access>>,
    pub refusals: Mutex<Refusals>,
}

/// Remembers when each permission was last refused. The host hears only of the first time, but a
/// later call that fails on the same refusal needs the same explanation.
#[derive(Default)]
pub struct Refusals {
    pub count: u32,
    /// The count at the latest refusal of each permission.
    latest: BTreeMap<Permission, u32>,
}

impl Refusals {
    pub fn note(&mut self, permission: &Permission) {
        self.count = self.count.saturating_add(1);
        if self.latest.len() < MAX_ACCESSES || self.latest.contains_key(permission) {
            self.latest.insert(permission.clone(), self.count);
        }
    }

    /// Lists the paths and hosts that have been refused since the count was `count`.
    pub fn targets_since(&self, count: u32) -> Vec<String> {
        let recent = self.latest.iter().filter(|(_, latest)| **latest > count);
        recent
            .filter_map(|(permission, _)| permission.parts().1)
            .collect()
    }
}

pub fn install(policy: Policy, is_audited: bool, is_kernel_enforced: bool) {
    if is_audited || !policy.grants.is_all() {
        let _ = CHECKER.set(PermissionChecker {
            policy,
            is_audited,
            is_kernel_enforced,
            start: std::env::current_dir().ok(),
            reported: Mutex::default(),
            refusals: Mutex::default(),
        });
    }
}

pub fn get() -> Option<&'static PermissionChecker> {
    CHECKER.get()
}

/// Checks a use of a path, and fails with the error that the kernel would give.
pub fn check_file(path: &Path, how: FileUse) -> io::Result<()> {
    let Some(checker) = get() else { return Ok(()) };
    let access = checker.judge(path, how);
    match (access.verdict, how) {
        (Verdict::Allowed, _) if !checker.is_audited => Ok(()),
        (verdict, FileUse::Read) if !path.exists() => {
            if checker.reports_attempts() && (verdict.is_refusal() || checker.is_missed(&access)) {
                checker.report(Access {
                    verdict: Verdict::Unset,
                    ..access
                });
            }
            path.metadata().map(drop)
        }
        (_, FileUse::MakeFolder) if path.is_dir() => Ok(()),
        _ => checker.enforce(access),
    }
}

/// Checks that a name may be removed, or be given to the file that is now at `moved`.
pub fn check_name(path: &Path, moved: &Path) -> io::Result<()> {
    match moved.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        true => check_file(path, FileUse::ChangeTree),
        false => check_file(path, FileUse::ChangeEntry),
    }
}

/// Without a broker, a path is checked and then used. A plugin that could move a link, or a folder
/// with links in it, could have the path lead elsewhere in between. Deno does not let it make one.
pub fn check_redirection() -> io::Result<()> {
    match get().filter(|checker| !checker.is_kernel_enforced && !checker.may_run()) {
        Some(checker) => checker.enforce(Access::new(Permission::Run, Verdict::Denied)),
        None => Ok(()),
    }
}

/// Notes a test for a file's existence, which is never refused. In the empty home of a check, that
/// test is the only sign that the plugin wants one of the user's files.
pub fn note_lookup(path: &Path) -> io::Result<()> {
    // `require` searches these two folders of the home for packages.
    let is_search = || {
        path.iter()
            .any(|name| name == ".node_modules" || name == ".node_libraries")
    };
    if let Some(checker) = get().filter(|checker| checker.reports_attempts() && !is_search()) {
        let access = checker.judge(path, FileUse::Read);
        if access.is_in_scratch_home() {
            checker.report(access);
        } else if checker.is_missed(&access) && !path.exists() {
            checker.report(Access::new(access.permission, Verdict::Unset));
        }
    }
    Ok(())
}

/// Checks a read by the module loader. A `package.json` stands for its whole package.
pub fn check_module(path: &Path) -> io::Result<()> {
    // The loader's paths are nearly always real ones, and otherwise the kernel has the last word.
    let is_plainly_allowed = |checker: &&PermissionChecker| {
        checker.is_kernel_enforced && checker.policy.is_readable_by_default(path)
    };
    let Some(checker) = get().filter(|checker| !is_plainly_allowed(checker) && path.exists())
    else {
        return Ok(());
    };
    match checker.judge(path, FileUse::Read) {
        access if access.verdict == Verdict::Allowed => Ok(()),
        access => checker.enforce(Access {
            needs_folder: path.ends_with("package.json"),
            ..access
        }),
    }
}

pub fn note_program(program: &str) {
    if let Some(checker) = get().filter(|checker| checker.may_run()) {
        let verdict = if checker.is_kernel_enforced {
            Verdict::Allowed
        } else {
            Verdict::Granted
        };
        checker.report(Access {
            program: Some(program.to_owned()),
            ..Access::new(Permission::Run, verdict)
        });
    }
}

impl PermissionChecker {
    pub fn may_run(&self) -> bool {
        !self.policy.without.contains(&Ability::Run)
            && (self.is_kernel_enforced || self.policy.grants.covers(&Permission::Run))
    }

    /// Whether attempts are reported even when they find no file.
    pub fn reports_attempts(&self) -> bool {
        self.is_audited && self.policy.scratch_home.is_some()
    }

    /// Whether a file that is absent here may be there for the plugin's author: in the home, or in
    /// the plugin's own folder.
    fn is_missed(&self, access: &Access) -> bool {
        let own = self.policy.own.as_ref().zip(access.path());
        access.is_in_scratch_home() || own.is_some_and(|(own, path)| path.starts_with(own))
    }

    pub fn judge(&self, path: &Path, how: FileUse) -> Access {
        let real = match how {
            FileUse::ChangeEntry | FileUse::ChangeTree => real_name(path),
            _ => real_path(path),
        };
        // The broker looks into files, and has no race in doing so.
        let mut access = match self.is_kernel_enforced && !self.is_audited {
            true => self.policy.judge(&real, how, Content::Unread),
            false => Content::of(&real, |content| self.judge_content(&real, how, content)),
        };
        let home = self
            .policy
            .scratch_home
            .as_ref()
            .filter(|_| self.is_audited);
        if let (Permission::Read(path) | Permission::Write(path), Some(home)) =
            (&mut access.permission, home)
            && let Ok(inside) = path.strip_prefix(home)
        {
            *path = Path::new("~").join(inside);
        }
        // A check may write its workspace, which would take a grant anywhere else.
        if let (Permission::Write(path), Some(workspace)) = (&mut access.permission, &self.start)
            && let Some(inside) = home.and(path.strip_prefix(workspace).ok())
        {
            *path = Path::new(WORKSPACE).join(inside);
        }
        access
    }

    /// Only the broker can hand out git's settings with the credentials left out.
    fn judge_content(&self, path: &Path, how: FileUse, content: Content) -> Access {
        let access = self.policy.judge(path, how, content);
        let would_expose = !self.is_kernel_enforced
            && !access.verdict.is_refusal()
            && self.policy.redacts(path)
            && has_git_credentials(path, content);
        Access {
            verdict: if would_expose {
                Verdict::Secret
            } else {
                access.verdict
            },
            ..access
        }
    }

    pub fn enforce(&self, access: Access) -> io::Result<()> {
        let outcome = if access.verdict.is_refusal() {
            self.refusals.lock().unwrap().note(&access.permission);
            Err(rustix::io::Errno::ACCESS.into())
        } else {
            Ok(())
        };
        self.report(access);
        outcome
    }

    /// Tells the host of an access, once. Only the host knows whether an unset variable was
    /// withheld.
    pub fn report(&self, access: Access) {
        let is_worth_reporting = match (&access.permission, access.verdict) {
            (Permission::Read(path) | Permission::Write(path), Verdict::Allowed) => {
                self.is_audited && !self.policy.is_routine(path)
            }
            (_, Verdict::Allowed | Verdict::Granted) => self.is_audited,
            _ => true,
        };
        let is_new = || {
            let mut reported = self.reported.lock().unwrap();
            reported.len() <= MAX_ACCESSES && reported.insert(access.clone())
        };
        if is_worth_reporting && is_new() {
            let caller = callers::last().map(Box::new);
            channel::report("access", 0, &Access { caller, ..access });
        }
    }
}
