//! Finds test files, and the package and the plugins that each belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clinch_base::files::{At, children, metadata, name_of, real_path, relative};
use clinch_base::{Error, imports, json};
use clinch_install::entries::EntryError;
use clinch_install::{Installer, Source, TemporaryInstall, entries, implicit_dependencies};
use clinch_store::owner::Owner;
use clinch_store::package::Package;

const ENDINGS: [&str; 6] = [
    ".test.ts",
    ".test.mts",
    ".test.cts",
    ".test.js",
    ".test.mjs",
    ".test.cjs",
];

/// A package, or else a folder of loose files. Its paths are real ones.
pub struct Project {
    /// Where its tests run from.
    pub folder: PathBuf,
    /// The user's own folder, of which `folder` may be a copy.
    pub original: PathBuf,
    pub files: Vec<PathBuf>,
    install: Option<TemporaryInstall>,
}

/// The test files among `paths` and in them, by the folder of their project.
pub fn find(paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, Vec<PathBuf>>, Error> {
    let mut projects = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        metadata(path)?;
        let (path, mut files) = (path.canonicalize().at(path)?, Vec::new());
        let named = if path.is_dir() {
            &path
        } else {
            path.parent().unwrap_or(&path)
        };
        match path.is_dir() {
            true => search(&path, &mut files),
            false => files.push(path.clone()),
        }
        for file in files {
            let mut folders = file.ancestors().skip(1);
            let package = folders.find(|folder| folder.join("package.json").is_file());
            // Some `package.json` far above may be no plugin's at all.
            let is_own = |folder: &&Path| {
                folder.starts_with(named)
                    || declares_entries(folder)
                    || entries_of(named).is_err() && entries_of(folder).is_ok()
            };
            projects
                .entry(package.filter(is_own).unwrap_or(named).to_owned())
                .or_default()
                .push(file);
        }
    }
    for files in projects.values_mut() {
        files.sort();
        files.dedup();
    }
    Ok(projects)
}

fn declares_entries(folder: &Path) -> bool {
    matches!(Package::read(folder), Ok(Some(package)) if !package.entries.is_empty())
}

fn search(folder: &Path, files: &mut Vec<PathBuf>) {
    for path in children(folder) {
        let name = name_of(&path);
        if name.starts_with('.') || name == "node_modules" || path.is_symlink() {
        } else if path.is_dir() {
            search(&path, files);
        } else if ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            files.push(path);
        }
    }
}

impl Project {
    /// Tests run where they are, unless the package lacks a dependency. Then they run in a copy that
    /// has them all.
    pub async fn open(
        original: PathBuf,
        files: Vec<PathBuf>,
        installer: &Installer,
    ) -> Result<Self, Error> {
        let mut manifest = json::read_file(&original.join("package.json"))?
            .filter(|json| json.is_object())
            .unwrap_or(serde_json::json!({}));
        implicit_dependencies::add_to_package(&mut manifest, &original);
        let is_there =
            |name: &String| name.starts_with("@cline/") || imports::is_installed(name, &original);
        if manifest["dependencies"]
            .as_object()
            .is_none_or(|names| names.keys().all(is_there))
        {
            return Ok(Self {
                folder: original.clone(),
                original,
                files,
                install: None,
            });
        }
        let install = installer
            .install_temporarily(&Source::Local(original.clone()))
            .await?;
        let files = files
            .iter()
            .map(|file| install.package.join(relative(&original, file)))
            .collect();
        Ok(Self {
            folder: install.package.clone(),
            original,
            files,
            install: Some(install),
        })
    }

    pub fn owner(&self) -> Owner {
        Owner::plain(
            self.install
                .as_ref()
                .map_or(&self.folder, |install| &install.tree),
        )
    }

    /// What `loadPlugin` loads by default: the entries, or among loose files, `a.ts` for `a.test.ts`.
    pub fn entries_for(&self, test: &Path) -> Result<Vec<PathBuf>, Error> {
        let stem = test.with_extension("").with_extension("");
        let namesake = ["ts", "js"]
            .map(|extension| stem.with_added_extension(extension))
            .into_iter()
            .find(|file| file.is_file());
        match namesake {
            Some(file)
                if !self.folder.join("package.json").is_file()
                    && entries::looks_like_plugin(&file) =>
            {
                Ok(vec![file])
            }
            _ => entries_of(&self.folder),
        }
    }
}

fn entries_of(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let manifest = json::read_file(&folder.join("package.json"))?.unwrap_or_default();
    let found = entries::find(folder, &manifest).map_err(|missing| match missing {
        EntryError::Missing(cause) => Error::file(folder, cause),
        EntryError::Invalid(error) => error,
    })?;
    // A link could lead to any file of the user's.
    let entries = found.paths.iter().map(|path| real_path(&folder.join(path)));
    entries
        .map(|entry| {
            if entry.starts_with(folder) {
                Ok(entry.into())
            } else {
                Err(Error::file(&entry, "an entry must lie inside its package"))
            }
        })
        .collect()
}
