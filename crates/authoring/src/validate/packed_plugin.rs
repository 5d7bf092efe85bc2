//! Puts a plugin on disk as a user would get it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use clinch_base::error::Phase;
use clinch_base::files::{At, real_path, relative, temporary_folder};
use clinch_base::protocol::facts::Survey;
use clinch_base::protocol::{Location, Request};
use clinch_base::{Error, imports, json};
use clinch_install::entries::EntryError;
use clinch_install::{
    Installer, SkippedScript, Source, TemporaryInstall, entries, implicit_dependencies,
};
use clinch_store::inventory::Installed;
use clinch_store::owner::Owner;
use clinch_store::plugin_package::is_package;
use serde_json::json;

use super::package_json::PackageJson;
use super::rig::Rig;
use super::targets::Kind;
use super::{Code, Diagnostic, packing};
use crate::isolation::Isolation;

const SURVEY_LIMIT: Duration = Duration::from_secs(120);

/// The faults of a source that clinch's loader forgives, and Cline's does not.
const FORGIVEN: [Code; 6] = [
    Code::CommonjsGlobal,
    Code::HostRequire,
    Code::ImportInterop,
    Code::NodeApi,
    Code::PhantomImport,
    Code::UnsupportedSyntax,
];

/// A plugin that is ready to load. None of its paths goes through a symbolic link.
pub struct PackedPlugin {
    /// The folder that is loaded.
    pub folder: PathBuf,
    /// The user's folder, of which `folder` may be a copy. A fetched source has none.
    pub original: Option<PathBuf>,
    pub owner: Owner,
    /// The modules.
    pub entries: Vec<PathBuf>,
    /// The folder, if it is an Agent Plugin or has Claude Code's layout.
    pub plugin_package: Option<PathBuf>,
    pub manifest: Option<PackageJson>,
    /// Whether the plugin is a single file, which an install would copy alone.
    pub is_loose: bool,
    /// Whether the plugin is already installed, which has rewritten its `package.json`.
    pub is_installed: bool,
    /// The files that have been taken out of `folder`, and why.
    pub omitted: BTreeMap<PathBuf, String>,
    pub install: Option<TemporaryInstall>,
}

type Outcome<T> = Result<T, Box<Diagnostic>>;

impl PackedPlugin {
    pub async fn of(kind: &Kind, installer: &Installer) -> Outcome<Self> {
        match kind {
            Kind::Package(folder, _) | Kind::Marketplace(folder) => {
                Self::of_package(&real_path(folder), installer).await
            }
            Kind::File(file) => Self::of_file(&real_path(file), installer).await,
            Kind::Installed(plugin) => Self::of_installed(plugin),
            Kind::Source(source) => {
                let install = installer
                    .install_temporarily(source)
                    .await
                    .map_err(|error| unavailable(&error, None))?;
                Ok(Self::from_install(install, None))
            }
            Kind::Unusable(error) => Err(unavailable(error, None)),
        }
    }

    fn in_place(folder: &Path, owner: Owner, mut entries: Vec<PathBuf>) -> Self {
        Self {
            plugin_package: entries.extract_if(.., |entry| is_package(entry)).last(),
            folder: folder.to_owned(),
            original: Some(folder.to_owned()),
            owner,
            entries,
            manifest: None,
            is_loose: false,
            is_installed: false,
            omitted: BTreeMap::new(),
            install: None,
        }
    }

    fn from_install(install: TemporaryInstall, original: Option<&Path>) -> Self {
        let entries = install.loose_file.iter().cloned().collect();
        let in_place = Self::in_place(&install.package, Owner::plain(&install.tree), entries);
        Self {
            original: original.map(Path::to_owned),
            // The installer has already refused a `package.json` that cannot be read.
            manifest: PackageJson::read(&install.package).ok().flatten(),
            is_loose: install.loose_file.is_some(),
            install: Some(install),
            ..in_place
        }
    }

    async fn of_package(folder: &Path, installer: &Installer) -> Outcome<Self> {
        // The installer would refuse these too, but without a line.
        let manifest = PackageJson::read(folder)?;
        if let Some(manifest) = &manifest
            && let Err(EntryError::Invalid(error)) = entries::find(folder, &manifest.json)
        {
            let help =
                r#"list .ts or .js files of the package, as in [{ "paths": ["./index.ts"] }]"#;
            return Err(Diagnostic::new(
                Code::InvalidPackage,
                manifest.at(&["cline", "plugins"]),
                error.to_string(),
                help,
            )
            .into());
        }
        let failed = |error| {
            unavailable(
                &error,
                manifest
                    .as_ref()
                    .map(|manifest| manifest.at(&["dependencies"])),
            )
        };
        let install = installer
            .install_temporarily(&Source::Local(folder.to_owned()))
            .await
            .map_err(failed)?;
        Ok(Self::from_install(install, Some(folder)))
    }

    /// A file is loaded in place, unless it needs a package that only Cline would supply.
    async fn of_file(file: &Path, installer: &Installer) -> Outcome<Self> {
        let folder = file.parent().unwrap_or(file);
        let (owner, mut manifest) = (Owner::plain(file), json!({}));
        let supplied = implicit_dependencies::add(&mut manifest, &[file.to_owned()]);
        if supplied
            .iter()
            .all(|name| imports::is_installed(name, folder))
        {
            return Ok(Self {
                is_loose: true,
                ..Self::in_place(folder, owner, vec![file.to_owned()])
            });
        }

        let mut files = owner.imported(
            file,
            &imports::nearby_files(file),
            &env::home_dir().unwrap_or_default(),
        );
        files.push(real_path(file));
        let top = folder
            .ancestors()
            .find(|top| files.iter().all(|file| file.starts_with(top)))
            .unwrap_or(folder);
        let nearest = folder
            .ancestors()
            .find_map(|above| json::read_file(&above.join("package.json")).ok()?);
        if nearest.is_some_and(|nearest| nearest["type"] == "module") {
            manifest["type"] = "module".into();
        }
        let installing = async {
            let copy = temporary_folder()?;
            for file in &files {
                let to = copy.path().join(relative(top, file));
                fs::create_dir_all(to.parent().unwrap_or(copy.path()))
                    .and_then(|()| fs::copy(file, &to))
                    .at(file)?;
            }
            fs::write(copy.path().join("package.json"), manifest.to_string()).at(copy.path())?;
            installer
                .install_temporarily(&Source::Local(copy.path().to_owned()))
                .await
        };
        let install = installing
            .await
            .map_err(|error| unavailable(&error, Some(start_of(file))))?;
        let entries = vec![install.package.join(relative(top, file))];
        Ok(Self {
            entries,
            manifest: None,
            is_loose: true,
            ..Self::from_install(install, Some(top))
        })
    }

    fn of_installed(plugin: &Installed) -> Outcome<Self> {
        let (path, entries) = (
            real_path(&plugin.path),
            plugin
                .entries
                .iter()
                .map(|entry| PathBuf::from(real_path(entry)))
                .collect::<Vec<_>>(),
        );
        let (None, Some(first)) = (&plugin.damage, entries.first()) else {
            let message = plugin
                .damage
                .as_ref()
                .map_or("it has no entry file".to_owned(), Error::to_string);
            return Err(Diagnostic::new(
                Code::MissingEntry,
                None,
                message,
                "install it again with --force",
            )
            .into());
        };
        let folders = first
            .ancestors()
            .skip(usize::from(!is_package(first)))
            .take_while(|folder| folder.starts_with(&path));
        let package = folders.clone().find(|folder| {
            folder.join("package.json").is_file() && (plugin.is_hand_placed || **folder != *path)
        });
        Ok(Self {
            manifest: package.map(PackageJson::read).transpose()?.flatten(),
            is_installed: true,
            ..Self::in_place(
                package.or(first.parent()).unwrap_or(&path),
                Owner::plain(&path),
                entries.clone(),
            )
        })
    }

    /// Finds a package's entries, and then takes out of a working folder's copy what would not be shipped.
    pub fn pack(&mut self, only: Option<&Path>) -> Vec<Diagnostic> {
        if !self.entries.is_empty() || self.is_installed {
            return Vec::new();
        }
        let json = self
            .manifest
            .as_ref()
            .map(|manifest| manifest.json.clone())
            .unwrap_or_default();
        let mut found = Vec::new();
        match (entries::find(&self.folder, &json), only) {
            (_, Some(entry)) => self.entries.push(self.folder.join(entry)),
            (Ok(entries), None) => {
                self.plugin_package = entries.is_package.then(|| self.folder.clone());
                // Such a package is installed from its folder, so npm's lists leave nothing out.
                if entries.paths.is_empty() {
                    return found;
                }
                let paths = entries.paths.iter();
                self.entries
                    .extend(paths.map(|path| self.folder.join(path)));
            }
            (Err(missing), None) => found.push(self.missing_entry(missing)),
        }
        if let Some(original) = &self.original {
            self.omitted = packing::omitted(original, &self.folder, &json);
            self.omitted.retain(|file, _| fs::remove_file(file).is_ok());
        }
        for entry in &self.entries {
            let place = self
                .manifest
                .as_ref()
                .map(|manifest| manifest.at_entry(entry));
            let place = place.unwrap_or_else(|| start_of(entry));
            found.extend(self.unshipped(entry, place));
        }
        self.entries
            .retain(|entry| !self.omitted.contains_key(entry));
        found
    }

    /// Reads an entry's source, without running it, for the errors that it would have only in Cline.
    pub async fn errors_in_cline(
        &self,
        entry: &Path,
        isolation: &Isolation,
    ) -> Result<Vec<Diagnostic>, Error> {
        let rig = Rig::new(entry, self, isolation, Default::default()).await?;
        let request = Request::Survey { entry };
        // If the source cannot be read, loading it says why.
        let survey: Survey =
            (rig.worker.call(Phase::Load, request, SURVEY_LIMIT).await).unwrap_or_default();
        let mut found = super::imports::check(&survey.imports, self);
        found.extend(survey.findings.into_iter().map(|finding| {
            let place = finding.location.clone().unwrap_or_else(|| start_of(entry));
            Diagnostic::of(finding, place)
        }));
        found.retain(|it| it.is_error() && FORGIVEN.contains(&it.code));
        Ok(found)
    }

    fn missing_entry(&self, missing: EntryError) -> Diagnostic {
        let message = match missing {
            EntryError::Missing(cause) => cause,
            EntryError::Invalid(error) => error.to_string(),
        };
        let help = match self.skipped_scripts() {
            [] => "add the file, build it first, or correct `cline.plugins`".to_owned(),
            scripts => format!(
                "build it first, or add --allow-scripts, which runs: {}",
                SkippedScript::list(scripts)
            ),
        };
        let place = self.manifest.as_ref().map(|manifest| {
            let absent = manifest
                .declared()
                .into_iter()
                .find(|entry| !entry.is_file());
            manifest.at_entry(&absent.unwrap_or_default())
        });
        let place = place.unwrap_or_else(|| start_of(&self.folder.join("package.json")));
        Diagnostic::new(Code::MissingEntry, place, message, help)
    }

    /// Reports the file if it has been left out. `place` is the line that needs it.
    pub fn unshipped(&self, file: &Path, place: Location) -> Option<Diagnostic> {
        let message = format!(
            "{} would not be shipped: {}",
            relative(&self.folder, file).display(),
            self.omitted.get(file)?
        );
        let help = "list it under `files` in package.json, or stop ignoring it";
        Some(Diagnostic::new(Code::UnshippedFile, place, message, help))
    }

    /// Finds what importing `path` would load in the user's folder, and gives its path in the copy.
    pub fn find_in_original(&self, path: &Path) -> Option<PathBuf> {
        let original = &self.original.as_ref()?.canonicalize().ok()?;
        let found = imports::find(&original.join(relative(&self.folder, path)))?;
        Some(self.folder.join(relative(original, &found)))
    }

    pub fn skipped_scripts(&self) -> &[SkippedScript] {
        self.install
            .as_ref()
            .map_or(&[], |install| &install.skipped_scripts)
    }

    /// The skipped scripts that belong to dependencies, and not to the plugin's own package.
    pub fn skipped_dependency_scripts(&self) -> impl Iterator<Item = &SkippedScript> {
        let scripts = self.skipped_scripts().iter();
        scripts.filter(|script| script.folder != self.folder)
    }
}

fn start_of(file: &Path) -> Location {
    Location::new(file.to_owned(), "", 1, 1)
}

fn unavailable(error: &Error, place: Option<Location>) -> Box<Diagnostic> {
    let help = error
        .help()
        .unwrap_or("see that `clinch plugin install` can fetch it and its dependencies");
    Diagnostic::new(Code::InstallFailed, place, error.to_string(), help).into()
}
