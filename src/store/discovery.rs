//! Finds plugins' entry files, in the order in which Cline loads them.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use icu_collator::Collator;

use super::dirs::absolute;
use super::package::Package;
use crate::{Error, ErrorKind};

#[derive(Default)]
pub struct Found {
    pub entries: Vec<PathBuf>,
    /// What looked like a plugin and cannot be loaded.
    pub failures: Vec<Error>,
}

/// Every plugin in the plugin folders.
pub fn all(roots: &[PathBuf]) -> Found {
    let mut found = Found::default();
    for root in roots {
        found.scan_sorted(root);
    }
    found.deduplicated()
}

/// The plugins that the user named: files, package folders, or installed plugins.
pub fn named(names: &[PathBuf], roots: &[PathBuf]) -> Found {
    let mut found = Found::default();
    for name in names {
        let path = absolute(name);
        let is_bare = name.components().count() == 1 || name.to_string_lossy().starts_with('@');
        let added = if path.is_dir() {
            found.add_folder(&path)
        } else if path.exists() || !is_bare {
            found.add_file(&path)
        } else {
            found.add_installed(&name.to_string_lossy(), roots)
        };
        if let Err(error) = added {
            found.failures.push(error.while_loading(&path));
        }
    }
    found.deduplicated()
}

impl Found {
    fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        let metadata = path.metadata().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::file(path, "there is no such file or folder"),
            _ => Error::file(path, error),
        })?;
        if !metadata.is_file() || !is_entry_name(path) {
            return Err(Error::file(
                path,
                "a plugin's entry must be a .ts or .js file",
            ));
        }
        self.entries.push(path.to_owned());
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<(), Error> {
        if self.add_declared(folder)? {
            return Ok(());
        }
        let mut indexes = ["index.ts", "index.js"]
            .map(|name| folder.join(name))
            .into_iter();
        if let Some(index) = indexes.find(|index| index.is_file()) {
            return self.add_file(&index);
        }
        let before = self.entries.len() + self.failures.len();
        self.scan_sorted(folder);
        if self.entries.len() + self.failures.len() == before {
            let cause = "it holds no .ts or .js file; add index.ts, or list `cline.plugins` in package.json";
            return Err(Error::file(folder, cause));
        }
        Ok(())
    }

    /// False if the folder declares no entries.
    fn add_declared(&mut self, folder: &Path) -> Result<bool, Error> {
        let Some(package) = Package::read(folder)? else {
            return Ok(false);
        };
        for entry in &package.entries {
            if let Err(error) = self.add_file(entry) {
                let cause = format!(
                    "{error}; build it, or correct `cline.plugins` in {}",
                    package.file.display()
                );
                let error = Error::new(ErrorKind::Configuration, cause);
                self.failures.push(error.while_loading(entry));
            }
        }
        Ok(!package.entries.is_empty())
    }

    fn add_installed(&mut self, name: &str, roots: &[PathBuf]) -> Result<(), Error> {
        let before = self.entries.len();
        let mut known = Vec::new();
        for root in roots {
            for entry in all(std::slice::from_ref(root)).entries {
                let names = installed_names(&entry, root);
                if names.iter().any(|known| known.eq_ignore_ascii_case(name)) {
                    self.entries.push(entry);
                }
                known.extend(names.into_iter().next());
            }
        }
        if self.entries.len() > before {
            return Ok(());
        }
        let cause = format!("{name:?} is neither a file, a folder nor an installed plugin");
        Err(Error::not_found(
            cause,
            name,
            known.iter().map(String::as_str),
        ))
    }

    fn scan_sorted(&mut self, root: &Path) {
        let start = self.entries.len();
        self.scan(root);
        let entries = &mut self.entries[start..];
        if entries.len() > 1 {
            // JavaScript's `localeCompare`: the order decides which hook and which tool wins.
            let collator = Collator::try_new(Default::default(), Default::default());
            let collator = collator.expect("the root collation is compiled in");
            entries.sort_by(|a, b| collator.compare(&a.to_string_lossy(), &b.to_string_lossy()));
        }
    }

    fn scan(&mut self, folder: &Path) {
        let children = match fs::read_dir(folder) {
            Ok(children) => children.flatten(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return,
            Err(error) => {
                return self
                    .failures
                    .push(Error::file(folder, error).while_loading(folder));
            }
        };
        for child in children {
            let (name, path) = (child.file_name(), child.path());
            let Ok(kind) = child.file_type() else {
                continue;
            };
            if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" {
                continue;
            }
            if kind.is_file() && is_entry_name(&path) {
                self.entries.push(path);
            // `plugin.json` marks another format, which has no code.
            } else if kind.is_dir() && !path.join("plugin.json").is_file() {
                match self.add_declared(&path) {
                    Ok(true) => {}
                    Ok(false) => self.scan(&path),
                    Err(error) => self.failures.push(error.while_loading(&path)),
                }
            }
        }
    }

    fn deduplicated(mut self) -> Self {
        let mut seen = HashSet::new();
        self.entries.retain(|entry| seen.insert(entry.clone()));
        self
    }
}

fn is_entry_name(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".js") || name.ends_with(b".ts") && !name.ends_with(b".d.ts")
}

/// The names of the packages around an entry, nearest first, or else its file's or folder's name.
fn installed_names(entry: &Path, root: &Path) -> Vec<String> {
    let folders = entry.ancestors().skip(1);
    let folders = folders.take_while(|folder| folder.starts_with(root) && *folder != root);
    let packages = folders.filter_map(|folder| Package::read(folder).ok()??.name);
    let folder = entry.parent().filter(|folder| *folder != root);
    let files = match folder {
        Some(folder) if entry.file_stem() == Some("index".as_ref()) => [folder.file_name(), None],
        _ => [entry.file_stem(), entry.file_name()],
    };
    let files = files.into_iter().flatten();
    packages
        .chain(files.map(|name| name.to_string_lossy().into_owned()))
        .collect()
}
