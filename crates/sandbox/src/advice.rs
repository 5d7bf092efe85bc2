//! What to tell the user about a refusal, and which grant would lift it.

use std::path::Path;

use clinch_base::dirs::Dirs;
use clinch_base::files::{RealPath, real_path};
use clinch_base::{Error, ErrorKind};

use super::{Access, Grants, Permission, Verdict};
use crate::protected::{UserPaths, is_auto_run};

pub struct Advisor {
    cline: RealPath,
    pub(crate) protected: UserPaths,
    /// The workspace, if plugins get no access to it because it contains the home folder or Cline's.
    pub(crate) closed_workspace: Option<RealPath>,
}

impl Advisor {
    pub fn new(dirs: &Dirs, binary: &Path) -> Self {
        Self {
            cline: real_path(&dirs.cline),
            protected: UserPaths::new(dirs, binary),
            closed_workspace: None,
        }
    }

    /// Whether a grant would give away Cline's keys, or let a plugin have its code run unconfined.
    pub fn is_reckless(&self, permission: &Permission) -> bool {
        let overlaps =
            |path: &Path, other: &Path| path.starts_with(other) || other.starts_with(path);
        match permission {
            Permission::Read(path) => self.protected.settings().any(|other| overlaps(path, other)),
            Permission::Write(path) => {
                self.protected.all().any(|other| overlaps(path, other)) || self.is_auto_run(path)
            }
            _ => *permission == Permission::All,
        }
    }

    /// Returns whether a path is among a project's hooks or plugins. The user's Cline folder does
    /// not count, although it is also named `.cline`.
    fn is_auto_run(&self, path: &Path) -> bool {
        !path.starts_with(&self.cline) && !path.ends_with(".git") && is_auto_run(path, true)
    }

    /// The least that would allow the access, unless that is too much to suggest.
    pub fn grant_for(&self, access: &Access) -> Option<Permission> {
        let place = |path: &Path| match access.needs_folder {
            true => Some(real_path(path.parent()?)),
            false => Some(real_path(path)),
        };
        let permission = match &access.permission {
            _ if !matches!(access.verdict, Verdict::Denied | Verdict::Granted) => return None,
            Permission::Read(path) => Permission::Read(place(path)?.into()),
            Permission::Write(path) => Permission::Write(place(path)?.into()),
            // A plugin's report names one thing, and never a pattern.
            other if other.parts().1.is_some_and(|target| target.contains('*')) => return None,
            other => other.clone(),
        };
        (!self.is_reckless(&permission)).then_some(permission)
    }

    /// Explains a refused access. `plugin` is the plugin's name for people, and `argument` its name
    /// for `plugin allow`. Where stored grants do not apply, there is none, and the advice is a flag.
    pub fn refusal(&self, plugin: &str, argument: Option<&str>, access: &Access) -> Error {
        let what = &access.permission;
        let cause = match what {
            Permission::Env(_) => format!("plugin {plugin:?} may not {what}, which is set"),
            _ => format!("plugin {plugin:?} may not {what}"),
        };
        let path = match what {
            Permission::Read(path) | Permission::Write(path) => Some(path),
            _ => None,
        };
        let mut help = match self.grant_for(access) {
            Some(permission) => match argument {
                Some(argument) => format!("grant it with: {}", command(argument, &Grants::from_iter([permission]))),
                None => format!("add {}", flag(&permission)),
            },
            None if access.verdict == Verdict::Protected || matches!(what, Permission::Write(path) if self.is_auto_run(path)) => "it is protected, because git or Cline would run what is put there".to_owned(),
            None if access.needs_folder && !self.is_reckless(what) && path.is_some_and(|path| !path.exists()) => {
                "its folder holds Cline's settings, so no grant is suggested; once the file exists, it can be granted alone".to_owned()
            }
            None => "no grant is suggested, because it would expose Cline's settings or plugins".to_owned(),
        };
        if path
            .zip(self.closed_workspace.as_ref())
            .is_some_and(|(path, workspace)| path.starts_with(workspace))
        {
            help += "\nthis workspace contains your home folder or Cline's, so plugins get no access to it; choose another with --workspace";
        }
        let target = what
            .parts()
            .1
            .filter(|_| !matches!(what, Permission::Env(_)));
        Error::new(ErrorKind::Denied, cause)
            .with_help(help)
            .with_target(target)
    }
}

/// The command that makes these grants.
pub fn command(argument: &str, grants: &Grants) -> String {
    let flags = grants.iter().map(|permission| match permission.parts() {
        (word, Some(target)) => format!(" --{word} {}", quoted(&target)),
        (word, None) => format!(" --{word}"),
    });
    format!(
        "clinch plugin allow {argument}{}",
        flags.collect::<String>()
    )
}

/// The flag that grants it for one run.
fn flag(permission: &Permission) -> String {
    match permission.parts() {
        (word, Some(target)) => format!("--allow-{word}={}", quoted(&target)),
        (word, None) => format!("--allow-{word}"),
    }
}

/// Quotes a text as one word for a shell.
pub fn quoted(text: &str) -> String {
    // Only a NUL cannot be quoted, and no path or name has one.
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
