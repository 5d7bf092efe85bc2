//! Works out which plugins an argument names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::install::entries::{self, is_passed_over};
use crate::install::{Source, redact};
use crate::permissions::Owner;
use crate::store::dirs::absolute;
use crate::store::discovery::is_entry_name;
use crate::store::files::{children, read_text, real_path};
use crate::store::imports;
use crate::store::inventory::{self, Installed};
use crate::{Error, json};

/// One result's worth: a package or a loose file.
#[derive(Clone)]
pub struct Target {
    /// As the user would write it.
    pub label: String,
    /// Its path inside the collection that was named, if one was.
    pub member: Option<PathBuf>,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    /// With the entry, relative to it, if only one of them was named.
    Package(PathBuf, Option<PathBuf>),
    File(PathBuf),
    Installed(Box<Installed>),
    Source(Source),
    Unusable(Error),
}

/// A path comes before an installed name, and that before a source to fetch.
pub fn expand(argument: &str, installed: impl FnOnce() -> Vec<Installed>) -> Vec<Target> {
    let target = |kind| Target {
        label: redact(argument),
        member: None,
        kind,
    };
    let source = match Path::new(argument) {
        path if path.is_dir() || path.is_file() && is_entry_name(path) => {
            Ok(Source::Local(absolute(path)))
        }
        _ => match inventory::find(&installed(), argument) {
            Ok(plugins) => {
                return plugins
                    .into_iter()
                    .map(|plugin| target(Kind::Installed(Box::new(plugin.clone()))))
                    .collect();
            }
            Err(_) => Source::parse(argument, None, &absolute(Path::new("."))),
        },
    };
    let folder = match source {
        Ok(Source::Local(path)) if path.is_dir() => path,
        Ok(Source::Local(path)) if path.is_file() && is_entry_name(&path) => {
            return vec![target(file(&path))];
        }
        Ok(source) => return vec![target(Kind::Source(source))],
        Err(error) => return vec![target(Kind::Unusable(error))],
    };
    let members = search(&folder, true);
    if members.is_empty() || members == [folder.clone()] {
        return vec![target(Kind::Package(folder, None))];
    }
    let member = |path: PathBuf| {
        let member = path.strip_prefix(&folder).unwrap_or(&path).to_owned();
        let label = Path::new(argument).join(&member);
        Target {
            label: label
                .strip_prefix(".")
                .unwrap_or(&label)
                .display()
                .to_string(),
            member: Some(member),
            kind: if path.is_dir() {
                Kind::Package(path, None)
            } else {
                Kind::File(path)
            },
        }
    };
    members.into_iter().map(member).collect()
}

/// A package's entry is checked as a part of its package.
fn file(path: &Path) -> Kind {
    let (owner, real) = (Owner::of(path, &[]).path, real_path(path));
    match real.strip_prefix(&owner) {
        Ok(entry) if owner.is_dir() => Kind::Package(owner.clone(), Some(entry.to_owned())),
        _ => Kind::File(path.to_owned()),
    }
}

/// The packages and loose files in a folder, or else the folder itself. As in Cline's folders,
/// every file counts while `is_bare`, which is until a `package.json` says that it is a project.
fn search(folder: &Path, is_bare: bool) -> Vec<PathBuf> {
    let manifest = json::read_file(&folder.join("package.json"));
    let has_manifest = !matches!(manifest, Ok(None));
    let is_declared = manifest.as_ref().map_or(true, |manifest| {
        manifest
            .as_ref()
            .is_some_and(|json| json.get("cline").is_some())
    });
    let is_bare = is_bare && !has_manifest;
    let is_index = |name: &&str| {
        folder.join(name).is_file()
            && (is_bare || has_manifest || looks_like_plugin(&folder.join(name)))
    };
    if is_declared || ["index.ts", "index.js"].iter().any(is_index) {
        return vec![folder.to_owned()];
    }

    let mut found = Vec::new();
    for path in children(folder)
        .into_iter()
        .filter(|path| !is_passed_over(path))
    {
        if path.is_dir() && !path.join("plugin.json").is_file() {
            found.extend(search(&path, is_bare));
        } else if path.is_file() && is_entry_name(&path) && (is_bare || looks_like_plugin(&path)) {
            found.push(path);
        }
    }
    if has_manifest
        && !found.is_empty()
        && !found.iter().any(|path| path.join("package.json").is_file())
    {
        return vec![folder.to_owned()];
    }
    let files = found.iter().filter(|path| path.is_file());
    let support: HashSet<_> = files
        .flat_map(|file| imports::relative(file, &text(file)))
        .collect();
    let is_support = |path: &Path| support.contains(path) && !text(path).contains("capabilities");
    found.retain(|path| {
        !is_support(path)
            && !["index.ts", "index.js"]
                .iter()
                .any(|name| is_support(&path.join(name)))
    });
    found
}

/// It takes little, since a plugin that is passed over is not checked at all.
fn looks_like_plugin(file: &Path) -> bool {
    let text = text(file);
    text.contains("manifest") && text.contains("capabilities")
        || entries::looks_like_plugin(file)
        || text.contains("AgentPlugin")
}

fn text(file: &Path) -> String {
    read_text(file).ok().flatten().unwrap_or_default()
}

/// One of several jobs' shares of the plugins.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Deals them out in the order of their names, which every job sees alike.
    pub fn select(self, mut targets: Vec<Target>) -> Vec<Target> {
        targets.sort_by(|a, b| a.label.cmp(&b.label));
        targets
            .into_iter()
            .skip(self.index - 1)
            .step_by(self.count)
            .collect()
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match parts {
            Some((index @ 1.., count)) if index <= count => Ok(Self { index, count }),
            _ => Err("write it as 2/5 for the second of five"),
        }
    }
}
