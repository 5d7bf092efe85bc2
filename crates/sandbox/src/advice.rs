//! What to tell the user about a refusal, and which grant would lift it.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use clinch_base::dirs::Dirs;
use clinch_base::files::{RealPath, real_path};
use clinch_base::{Error, ErrorKind};

use crate::permission::WORKSPACE;
use crate::protected::{UserPaths, is_auto_run};
use crate::secret_files::SecretFiles;
use crate::{Access, FileUse, Grants, Permission, Verdict};

pub struct Advisor {
    cline: RealPath,
    /// Where Cline's plugins keep their files, each in a folder of its own.
    plugin_data: RealPath,
    pub(crate) protected: UserPaths,
    pub(crate) workspace: Option<RealPath>,
    /// The workspace, if plugins get no access to it because it contains the home folder or Cline's.
    pub(crate) closed_workspace: Option<RealPath>,
}

/// Who was refused, and how the user names them.
pub struct Subject<'a> {
    /// Such as `plugin "weather"`.
    pub name: &'a str,
    /// What follows `plugin allow`. Where stored grants do not apply there is none, and the advice
    /// is a flag.
    pub argument: Option<&'a str>,
}

impl Advisor {
    pub fn new(dirs: &Dirs, binary: &Path) -> Self {
        Self {
            cline: real_path(&dirs.cline),
            plugin_data: real_path(&dirs.data.join("plugins")),
            protected: UserPaths::new(dirs, binary),
            workspace: None,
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

    /// Returns whether a path is among a project's hooks or plugins. What lies above the workspace
    /// does not count, nor the user's Cline folder, although it is also named `.cline`.
    fn is_auto_run(&self, path: &Path) -> bool {
        let inside = self.in_workspace(path).unwrap_or(path);
        !path.starts_with(&self.cline)
            && !path.ends_with(".git")
            && is_auto_run(inside, FileUse::Write)
    }

    fn in_workspace<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(self.workspace.as_ref()?).ok()
    }

    /// The least that would allow the access, unless that is too much to suggest.
    pub fn grant_for(&self, access: &Access) -> Option<Permission> {
        let permission = match (&access.permission, access.path()) {
            _ if !matches!(
                access.verdict,
                Verdict::Denied | Verdict::Granted | Verdict::Secret
            ) =>
            {
                return None;
            }
            (permission, Some(path))
                if self.is_reckless(permission) && self.in_workspace(path).is_some() =>
            {
                return None;
            }
            (permission, Some(path)) => permission.at(self.place(&real_path(path), access)?),
            // A plugin's report names one thing, and never a pattern.
            (other, _) if other.parts().1.is_some_and(|target| target.contains('*')) => {
                return None;
            }
            (other, _) => other.clone(),
        };
        (!self.is_reckless(&permission)).then_some(permission)
    }

    fn place(&self, path: &Path, access: &Access) -> Option<PathBuf> {
        let is_socket = path.metadata().is_ok_and(|it| it.file_type().is_socket());
        if is_socket
            || access.verdict == Verdict::Secret
            || SecretFiles::default().is_exposed_by_reading(path)
        {
            return Some(path.to_owned());
        }
        let place = match access.needs_folder {
            true => path.parent()?,
            false => path,
        };
        // Work on one file of `src`, or on one session's, goes on to others, and each would be a new question.
        let top =
            |folder: &Path, inside: &Path| folder.iter().chain(inside.iter().take(1)).collect();
        Some(
            match (
                self.in_workspace(place),
                place.strip_prefix(&self.plugin_data),
            ) {
                (Some(inside), _) => top(WORKSPACE.as_ref(), inside),
                (None, Ok(inside)) => top(&self.plugin_data, inside),
                (None, Err(_)) => place.to_owned(),
            },
        )
    }

    /// Explains a refused access. `grant` is the one to suggest.
    pub fn refusal(&self, subject: &Subject, access: &Access, grant: Option<&Permission>) -> Error {
        let (what, path) = (&access.permission, access.path());
        let mut cause = format!("{} may not {what}", subject.name);
        match (what, access.verdict) {
            (Permission::Env(_), _) => cause += ", which is set",
            (_, Verdict::Secret) => cause += ", which is a secret",
            _ => {}
        }
        if let Some(child) = &access.child {
            cause += format!(" (tried by {child:?})").as_str();
        }
        let mut help = match (grant, subject.argument) {
            (Some(grant), Some(argument)) => {
                let command = command(argument, &Grants::from_iter([grant.clone()]));
                format!("grant it with: {command}")
            }
            (Some(grant), None) => format!("add {}", flag(grant)),
            (None, _) => self.why_no_grant(access).to_owned(),
        };
        if let Some(Permission::Secret(secret)) = grant {
            let name = &secret.variable;
            help += format!("\nthe key then goes only to that host; if the plugin has to see it, grant the variable {name} instead").as_str();
        }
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

    fn why_no_grant(&self, access: &Access) -> &'static str {
        match &access.permission {
            Permission::Net(_) => {
                "a secret of its own is sent to that port, so it may not listen there"
            }
            Permission::Write(path)
                if access.verdict == Verdict::Protected || self.is_auto_run(path) =>
            {
                "it is protected, because git, an agent or an editor would run what is put there"
            }
            Permission::Write(path)
                if access.needs_folder
                    && !self.is_reckless(&access.permission)
                    && !path.exists() =>
            {
                "its folder holds Cline's settings, so no grant is suggested; once the file exists, it can be granted alone"
            }
            _ => "no grant is suggested, because it would expose Cline's settings or plugins",
        }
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
