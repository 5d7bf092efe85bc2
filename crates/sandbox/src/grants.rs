//! Permissions, and sets of them.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use clinch_base::files::{expand_home, real_path};
use serde::{Deserialize, Serialize};

use super::host_pattern::HostPattern;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Permission {
    Read(PathBuf),
    /// Writing includes reading.
    Write(PathBuf),
    Net(HostPattern),
    /// A variable's name, or the start of some and a `*`.
    Env(String),
    /// Programs and native addons, where the kernel cannot confine them.
    Run,
    All,
}

impl Permission {
    /// Reads a path that a person wrote. Links are followed now, so that changing one later gains nothing.
    pub fn path(text: impl AsRef<Path>) -> Result<PathBuf, String> {
        let text = text.as_ref();
        if text.as_os_str().is_empty() {
            return Err("a path is empty".to_owned());
        }
        Ok(real_path(&expand_home(text)?).into())
    }

    pub fn variable(name: &str) -> Result<Self, String> {
        let stem = name.strip_suffix('*').unwrap_or(name);
        let is_name = stem
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
        match is_name && !name.is_empty() {
            true => Ok(Self::Env(name.to_owned())),
            false => Err(format!(
                "{name:?} is not a variable's name; write API_KEY or AWS_*, with no value"
            )),
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::All, _) | (Self::Run, Self::Run) => true,
            (Self::Read(own) | Self::Write(own), Self::Read(path))
            | (Self::Write(own), Self::Write(path)) => path.starts_with(own),
            (Self::Net(own), Self::Net(host)) => own.covers(host),
            (Self::Env(own), Self::Env(name)) => match own.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => own == name,
            },
            _ => false,
        }
    }

    /// The permission's word in flags and in JSON, such as `read`, and its target.
    pub fn parts(&self) -> (&'static str, Option<String>) {
        match self {
            Self::Read(path) => ("read", Some(path.display().to_string())),
            Self::Write(path) => ("write", Some(path.display().to_string())),
            Self::Net(host) => ("net", Some(host.to_string())),
            Self::Env(name) => ("env", Some(name.clone())),
            Self::Run => ("run", None),
            Self::All => ("all", None),
        }
    }
}

/// Completes "may ...".
impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(path) => write!(f, "read {}", path.display()),
            Self::Write(path) => write!(f, "write {}", path.display()),
            Self::Net(host) => write!(f, "reach {host}"),
            Self::Env(name) => write!(f, "read the variable {name}"),
            Self::Run => f.write_str("run unconfined programs and native addons"),
            Self::All => f.write_str("do anything"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Lists", into = "Lists")]
pub struct Grants(BTreeSet<Permission>);

impl Grants {
    pub fn iter(&self) -> impl Iterator<Item = &Permission> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, wanted: &Permission) -> bool {
        self.iter().any(|granted| granted.covers(wanted))
    }

    pub fn is_all(&self) -> bool {
        self.0.contains(&Permission::All)
    }

    pub fn retain(&mut self, keep: impl FnMut(&Permission) -> bool) {
        self.0.retain(keep);
    }

    /// The permissions that `other` does not cover.
    pub fn beyond(&self, other: &Self) -> Self {
        self.iter()
            .filter(|wanted| !other.covers(wanted))
            .cloned()
            .collect()
    }

    /// The same grants, without the permissions that others among them cover.
    pub fn smallest(&self) -> Self {
        let is_needed =
            |one: &&Permission| self.iter().all(|other| other == *one || !other.covers(one));
        self.iter().filter(is_needed).cloned().collect()
    }

    pub fn writable(&self) -> impl Iterator<Item = &Path> {
        self.iter().filter_map(|permission| match permission {
            Permission::Write(path) => Some(path.as_path()),
            _ => None,
        })
    }

    pub fn readable(&self) -> impl Iterator<Item = &Path> {
        self.iter().filter_map(|permission| match permission {
            Permission::Read(path) => Some(path.as_path()),
            _ => None,
        })
    }

    pub fn hosts(&self) -> impl Iterator<Item = &HostPattern> {
        self.iter().filter_map(|permission| match permission {
            Permission::Net(host) => Some(host),
            _ => None,
        })
    }

    /// What a package asks for under `clinch.permissions`.
    pub fn requested(manifest: &serde_json::Value) -> Result<Self, String> {
        let request = &manifest["clinch"]["permissions"];
        let invalid = |cause: String| format!("`clinch.permissions` is not valid: {cause}");
        let lists: Option<Lists> = serde::Deserialize::deserialize(request)
            .map_err(|error: serde_json::Error| invalid(error.to_string()))?;
        let mut lists = lists.unwrap_or_default();
        if lists.all {
            return Err(invalid(
                "a package cannot ask for `all`; list what it needs".to_owned(),
            ));
        }
        for path in lists.read.iter_mut().chain(&mut lists.write) {
            if path.starts_with("~") || path.is_absolute() {
                *path = Permission::path(&path)?;
            }
        }
        lists.try_into().map_err(invalid)
    }
}

impl FromIterator<Permission> for Grants {
    fn from_iter<I: IntoIterator<Item = Permission>>(permissions: I) -> Self {
        Self(permissions.into_iter().collect())
    }
}

impl Extend<Permission> for Grants {
    fn extend<I: IntoIterator<Item = Permission>>(&mut self, permissions: I) {
        self.0.extend(permissions);
    }
}

/// The form in `permissions.json` and in `package.json`.
#[derive(Default, Serialize, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an object with the lists `read`, `write`, `net` and `env`"
)]
struct Lists {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    net: Vec<HostPattern>,
    env: Vec<String>,
    run: bool,
    all: bool,
}

impl TryFrom<Lists> for Grants {
    type Error = String;

    fn try_from(lists: Lists) -> Result<Self, String> {
        let whole = |path: PathBuf| match path.starts_with("~") {
            true => Permission::path(path),
            false if path.is_absolute() => Ok(path),
            false => Err(format!("the path {path:?} must start with / or ~/")),
        };
        let read = lists
            .read
            .into_iter()
            .map(|path| whole(path).map(Permission::Read));
        let write = lists
            .write
            .into_iter()
            .map(|path| whole(path).map(Permission::Write));
        let net = lists.net.into_iter().map(|host| Ok(Permission::Net(host)));
        let env = lists.env.iter().map(|name| Permission::variable(name));
        let flags = [
            lists.run.then_some(Permission::Run),
            lists.all.then_some(Permission::All),
        ];
        read.chain(write)
            .chain(net)
            .chain(env)
            .chain(flags.into_iter().flatten().map(Ok))
            .collect()
    }
}

impl From<Grants> for Lists {
    fn from(grants: Grants) -> Self {
        let mut lists = Self::default();
        for permission in grants.0 {
            match permission {
                Permission::Read(path) => lists.read.push(path),
                Permission::Write(path) => lists.write.push(path),
                Permission::Net(host) => lists.net.push(host),
                Permission::Env(name) => lists.env.push(name),
                Permission::Run => lists.run = true,
                Permission::All => lists.all = true,
            }
        }
        lists
    }
}
