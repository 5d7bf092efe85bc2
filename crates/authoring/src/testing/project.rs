//! Finds test files, and the package and the plugins that each belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clinch_base::files::{At, children, contained, metadata, name_of, real_path, relative};
use clinch_base::protocol::coverage::Scope;
use clinch_base::{Error, imports, json};
use clinch_install::entries::EntryError;
use clinch_install::{Installer, Source, TemporaryInstall, entries, implicit_dependencies};
use clinch_store::owner::Owner;
use clinch_store::package::Package;

use super::heard::fails_in_cline;
use crate::isolation::Isolation;
use crate::shipment::Shipment;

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
    /// Where its plugins run from. Loose files have none, and run where the tests do.
    pub(super) shipment: Option<Shipment>,
    /// Why Cline would not run the shipment as clinch does.
    pub(super) fault_in_cline: Option<Error>,
}

/// The plugins of one session.
pub(super) struct Subject<'a> {
    pub entries: Vec<PathBuf>,
    pub owner: Owner,
    /// The copy of the package that they lie in.
    pub folder: &'a Path,
}

impl Subject<'_> {
    /// The entries, and the files of the package that they import.
    pub fn sources(&self) -> Vec<PathBuf> {
        let is_own = |file: &PathBuf| {
            let inside = file.strip_prefix(self.folder);
            inside.is_ok_and(|it| !it.iter().any(|name| name == "node_modules"))
        };
        let imported = self.entries.iter().flat_map(|it| imports::reachable(it));
        let files = imported.map(|(file, _)| PathBuf::from(real_path(&file)));
        files
            .filter(|it| is_own(it) && imports::is_code(it))
            .collect()
    }

    pub fn coverage(&self) -> Scope {
        Scope {
            files: self.sources(),
            root: Some(self.folder.to_owned()),
        }
    }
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

pub(super) fn is_test(file: &Path) -> bool {
    ENDINGS.iter().any(|ending| name_of(file).ends_with(ending))
}

fn search(folder: &Path, files: &mut Vec<PathBuf>) {
    for path in children(folder) {
        let name = name_of(&path);
        if name.starts_with('.') || name == "node_modules" || path.is_symlink() {
        } else if path.is_dir() {
            search(&path, files);
        } else if is_test(&path) {
            files.push(path);
        }
    }
}

impl Project {
    /// Tests run where they are, unless the package lacks a dependency. Then they run in a copy that
    /// has them all. The plugins run as they would be shipped, if `ships` is set.
    pub async fn open(
        original: PathBuf,
        files: Vec<PathBuf>,
        installer: &Installer,
        isolation: &Isolation,
        ships: bool,
    ) -> Result<Self, Error> {
        let is_package = ["package.json", "index.ts", "index.js"]
            .iter()
            .any(|name| original.join(name).is_file());
        let has_plugin = || declares_entries(&original) || entries_of(&original).is_ok();
        let shipment = match ships && is_package && has_plugin() {
            true => Some(Shipment::of(&original, installer).await?),
            false => None,
        };
        let found = match &shipment {
            Some(shipment) => shipment.fault_in_cline(isolation).await?,
            None => None,
        };
        let fault_in_cline = found.map(|it| fails_in_cline(it.message, it.help, it.location));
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
                shipment,
                fault_in_cline,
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
            shipment,
            fault_in_cline,
        })
    }

    pub fn owner(&self) -> Owner {
        Owner::plain(
            self.install
                .as_ref()
                .map_or(&self.folder, |install| &install.tree),
        )
    }

    /// The folders that stand in for the user's.
    pub(super) fn copies(&self) -> impl Iterator<Item = &PathBuf> {
        let shipped = self.shipment.iter().map(|it| &it.packed.folder);
        shipped.chain([&self.folder])
    }

    /// The user's own file, for one in any copy of the package.
    pub(super) fn original_of(&self, file: &Path) -> Option<PathBuf> {
        let inside = self.copies().find_map(|it| file.strip_prefix(it).ok())?;
        Some(self.original.join(contained(inside)?))
    }

    /// What `loadPlugin` loads. `named` is relative to the test, and may be empty.
    pub(super) fn subject(&self, test: &Path, named: &[PathBuf]) -> Result<Subject<'_>, Error> {
        let Some(Shipment { packed, faults }) = &self.shipment else {
            return self.subject_in_place(test, named);
        };
        faults.first().cloned().map_or(Ok(()), Err)?;
        let shipped = |entries| Subject {
            entries,
            owner: packed.owner.clone(),
            folder: &packed.folder,
        };
        if named.is_empty() && packed.manifest.is_some() {
            return Ok(shipped(packed.entries.clone()));
        }
        // A test may bring a plugin of its own, which is not shipped.
        let own = self.subject_in_place(test, named)?;
        let copy = |entry: &PathBuf| {
            Some(packed.folder.join(relative(&self.folder, entry))).filter(|it| it.is_file())
        };
        if !own.entries.iter().any(|entry| copy(entry).is_some()) {
            return Ok(own);
        }
        let entries = own.entries.into_iter();
        Ok(shipped(entries.map(|it| copy(&it).unwrap_or(it)).collect()))
    }

    pub(super) fn subject_in_place(
        &self,
        test: &Path,
        named: &[PathBuf],
    ) -> Result<Subject<'_>, Error> {
        let check = |name: &PathBuf| match real_path(&test.with_file_name(name)) {
            entry if entry.starts_with(&self.folder) && !entry.is_dir() => Ok(entry.into()),
            _ => Err(Error::file(
                name,
                "a test can load only the files of its own package",
            )),
        };
        Ok(Subject {
            entries: match named {
                [] => self.entries_for(test)?,
                _ => named.iter().map(check).collect::<Result<_, _>>()?,
            },
            owner: self.owner(),
            folder: &self.folder,
        })
    }

    /// The package's entries or, among loose files, `a.ts` for `a.test.ts`.
    fn entries_for(&self, test: &Path) -> Result<Vec<PathBuf>, Error> {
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
