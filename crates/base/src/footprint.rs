//! What this process depends on and does while a plugin loads, so that the host can tell when a later
//! load would come out the same. Nothing is kept unless the host has asked for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::files::Stamp;
use crate::protocol::facts::package_name;
use crate::resolve::{file_of, host_module, is_path};

/// How many files, and how many variables, a load may depend on.
pub const MAX_DEPENDENCIES: usize = 8192;

/// What a machine says of itself in the same way from one run to the next, by Deno's names.
const STEADY_FACTS: [&str; 5] = ["gid", "homedir", "uid", "userInfo", "username"];

static CURRENT: Mutex<Option<Footprint>> = Mutex::new(None);

/// How much of a load is watched.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Watch {
    /// Its obstacles are then not all known.
    Files,
    Everything,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Footprint {
    /// Each path that was used or looked for, as it was just before.
    pub files: BTreeMap<PathBuf, Stamp>,
    /// The names of the variables that were read.
    pub variables: BTreeSet<String>,
    /// Why those do not tell all. It completes "the plugin ...".
    pub obstacle: Option<String>,
}

pub fn begin() {
    *CURRENT.lock().unwrap() = Some(Footprint::default());
}

pub fn end() -> Option<Footprint> {
    CURRENT.lock().unwrap().take()
}

pub fn note_path(path: &Path) {
    note(|it| _ = it.add(path));
}

/// Notes a module, and each place where a `package.json` would say what kind it is.
pub fn note_module(path: &Path) {
    note(|it| {
        it.add(path);
        for folder in path.ancestors().skip(1) {
            let manifest = folder.join("package.json");
            if !it.add(&manifest) || manifest.is_file() {
                break;
            }
        }
    });
}

/// Notes the folders in which a new file or link would give an import another meaning.
pub fn note_import(specifier: &str, referrer: &Url) {
    note(|it| {
        if is_path(specifier) {
            if let Some(target) = referrer.join(specifier).ok().and_then(file_of) {
                it.add_choices(&target);
            }
        } else if host_module(specifier).is_none() && Url::parse(specifier).is_err() {
            let file = file_of(referrer.clone()).unwrap_or_default();
            for store in (file.ancestors().skip(1)).map(|folder| folder.join("node_modules")) {
                let package = store.join(package_name(specifier));
                it.add(&package);
                if package.exists() {
                    it.add_choices(&store.join(specifier));
                    break;
                }
            }
        }
    });
}

/// The same for `require` of a path.
pub fn note_required(target: &Path) {
    note(|it| it.add_choices(target));
}

/// Notes one of Deno's permission checks, which come before all that leaves the process. A write
/// counts as a read: if it does anything, the stamp will have changed.
pub fn note_check(kind: &str, target: &str) {
    note(|it| match kind {
        "read" | "write" => {
            it.add(target.as_ref());
            // SQLite's latest changes are in a file that it opens unseen.
            if Path::new(target).is_file() {
                it.add(format!("{target}-wal").as_ref());
            }
        }
        "env" if it.variables.len() < MAX_DEPENDENCIES => _ = it.variables.insert(target.into()),
        "sys" if STEADY_FACTS.contains(&target) => {}
        "sys" => it.give_up("asks about the machine"),
        "net" | "import" => it.give_up("uses the network"),
        "run" | "ffi" => it.give_up("runs a program or native code"),
        _ => it.give_up("does too much to follow"),
    });
}

fn note(change: impl FnOnce(&mut Footprint)) {
    if let Some(footprint) = CURRENT.lock().unwrap().as_mut() {
        change(footprint);
    }
}

impl Footprint {
    /// Returns whether the path is new.
    fn add(&mut self, path: &Path) -> bool {
        match path::absolute(path).ok().filter(|it| it.to_str().is_some()) {
            Some(path) if self.files.contains_key(&path) => return false,
            Some(path) if self.files.len() < MAX_DEPENDENCIES => {
                let stamp = Stamp::of(&path);
                return self.files.insert(path, stamp).is_none();
            }
            _ => self.give_up("does too much to follow"),
        }
        false
    }

    /// A path may be given an extension, or be a folder with an index.
    fn add_choices(&mut self, target: &Path) {
        if !target.is_file() {
            self.add(target.parent().unwrap_or(target));
        }
        self.add(target);
    }

    fn give_up(&mut self, obstacle: &str) {
        self.obstacle.get_or_insert_with(|| obstacle.to_owned());
    }
}
