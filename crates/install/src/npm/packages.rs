//! Answers the resolver's questions about packages: the plugin itself, those in a registry, and
//! those from git, tarballs and folders.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use clinch_base::redact::failure;
use clinch_base::{Error, json};
use clinch_store::record::Pin;
use deno_npm::NpmResolutionPackage;
use deno_npm::registry::{
    NpmPackageInfo, NpmPackageVersionInfo, NpmRegistryApi, NpmRegistryPackageInfoLoadError,
};
use deno_semver::package::PackageNv;
use futures::future::join_all;
use tokio::sync::OnceCell;

use crate::fetch::fetcher::Fetcher;
use crate::fetch::manifest;
use crate::fetch::manifest::{external_specifier, shown_name};
use crate::fetch::unpack::SizeBudget;
use crate::result::Result;
use crate::source::parse::local_dependency;

/// The name under which the resolver is shown the plugin itself. No real package can have it.
pub const ROOT: &str = "the plugin";
const MAX_PACKAGES: usize = 5000;

type Loaded = Result<Arc<NpmPackageInfo>>;

/// Everything that the resolver can ask about, each loaded once.
pub struct Packages<'a> {
    fetcher: &'a Fetcher<'a>,
    root: Arc<NpmPackageInfo>,
    loaded: RefCell<HashMap<String, Rc<OnceCell<Loaded>>>>,
    /// The pin of each git, tarball or `file:` dependency that has been fetched.
    external: RefCell<HashMap<String, Pin>>,
    /// The packages that cannot be fetched. They are hidden wherever they are optional.
    unavailable: RefCell<HashSet<String>>,
}

/// Carries a package's name through the resolver, with why it could not be loaded.
#[derive(Debug, deno_error::JsError)]
#[class(generic)]
pub struct LoadFailure {
    pub name: String,
    error: Error,
}

impl fmt::Display for LoadFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl std::error::Error for LoadFailure {}

impl<'a> Packages<'a> {
    pub fn new(fetcher: &'a Fetcher<'a>, root: NpmPackageVersionInfo) -> Self {
        Self {
            fetcher,
            root: Arc::new(lone_version(ROOT, root)),
            loaded: RefCell::default(),
            external: RefCell::default(),
            unavailable: RefCell::default(),
        }
    }

    /// Loads the dependencies of a chosen version from the registry, before the resolver asks.
    pub async fn prefetch(&self, chosen: PackageNv) {
        let Ok(info) = self.load(&chosen.name).await else {
            return;
        };
        let entries = info
            .versions
            .get(&chosen.version)
            .map(|manifest| manifest.dependencies_as_entries(&chosen.name));
        let entries = entries.and_then(|entries| entries.ok()).unwrap_or_default();
        let from_registry = entries
            .iter()
            .filter(|entry| external_specifier(&entry.name).is_none());
        join_all(from_registry.map(|entry| self.load(&entry.name))).await;
    }

    /// Marks a package as unavailable. If it is marked already, marks the packages that need an
    /// unavailable one. Returns whether anything was newly marked.
    pub async fn mark_unavailable(&self, name: &str, chosen: &[PackageNv]) -> bool {
        if self.unavailable.borrow_mut().insert(name.to_owned()) {
            return true;
        }
        let mut dependents = Vec::new();
        for PackageNv { name, version } in chosen {
            let Ok(info) = self.load(name).await else {
                continue;
            };
            let info = self.without_unavailable(info);
            let entries = info.versions.get(version);
            let entries = entries.and_then(|manifest| manifest.dependencies_as_entries(name).ok());
            let unavailable = self.unavailable.borrow();
            let mut needed = entries.iter().flatten();
            if needed.any(|entry| unavailable.contains(entry.name.as_str())) {
                dependents.push(name.to_string());
            }
        }
        let mut unavailable = self.unavailable.borrow_mut();
        let before = unavailable.len();
        unavailable.extend(dependents);
        unavailable.len() > before
    }

    pub fn warn_of_unavailable(&self) {
        for name in self.unavailable.borrow().iter() {
            self.fetcher.installer.warn_of(failure(format!(
                "left out the optional dependency {}, which cannot be fetched",
                shown_name(name)
            )));
        }
    }

    pub async fn pin(&self, package: &NpmResolutionPackage) -> Result<Pin> {
        let PackageNv { name, version } = &package.id.nv;
        let external = self.external.borrow().get(name.as_str()).cloned();
        let registry = &self.fetcher.registry;
        match external {
            Some(pin) => Ok(pin),
            None => registry.pin(name, version, package.dist.as_ref()).await,
        }
    }

    async fn load(&self, name: &str) -> Loaded {
        if name == ROOT {
            return Ok(self.root.clone());
        }
        let cell = self
            .loaded
            .borrow_mut()
            .entry(name.to_owned())
            .or_default()
            .clone();
        let count = self.loaded.borrow().len();
        if count > MAX_PACKAGES {
            return Err(failure(format!(
                "it has more than the limit of {MAX_PACKAGES} dependencies"
            )));
        }
        let load = async || {
            self.fetcher
                .installer
                .status(format!("Resolving dependencies: {count}"));
            Ok(Arc::new(match external_specifier(name) {
                Some(specifier) => self.load_external(name, &specifier).await?,
                None => self.fetcher.registry.package(name).await?,
            }))
        };
        cell.get_or_init(load).await.clone()
    }

    async fn load_external(&self, name: &str, specifier: &str) -> Result<NpmPackageInfo> {
        let folder = self.fetcher.scratch()?;
        let pin = self
            .fetcher
            .fetch_dependency(specifier, Pin::default(), &folder, &SizeBudget::default())
            .await?;
        self.external.borrow_mut().insert(name.to_owned(), pin);
        let manifest = json::read_file(&folder.join("package.json"))?.unwrap_or_default();
        let own_folder = local_dependency(specifier)
            .map(Path::new)
            .filter(|path| self.fetcher.base.join(path).is_dir());
        Ok(lone_version(name, manifest::read(&manifest, own_folder)?))
    }

    fn without_unavailable(&self, info: Arc<NpmPackageInfo>) -> Arc<NpmPackageInfo> {
        let unavailable = self.unavailable.borrow();
        if unavailable.is_empty() {
            return info;
        }
        let versions = info.versions.values().cloned().map(|mut manifest| {
            let entries = manifest
                .dependencies_as_entries(&info.name)
                .unwrap_or_default();
            for entry in entries
                .iter()
                .filter(|entry| unavailable.contains(entry.name.as_str()))
            {
                if manifest
                    .optional_dependencies
                    .remove(&entry.bare_specifier)
                    .is_some()
                {
                    manifest.dependencies.remove(&entry.bare_specifier);
                }
            }
            (manifest.version.clone(), manifest)
        });
        Arc::new(NpmPackageInfo {
            versions: versions.collect::<HashMap<_, _>>().into(),
            ..(*info).clone()
        })
    }
}

#[async_trait::async_trait(?Send)]
impl NpmRegistryApi for Packages<'_> {
    async fn package_info(
        &self,
        name: &str,
    ) -> Result<Arc<NpmPackageInfo>, NpmRegistryPackageInfoLoadError> {
        match self.load(name).await {
            Ok(info) => Ok(self.without_unavailable(info)),
            Err(error) => {
                let name = name.to_owned();
                let failure = Arc::new(LoadFailure { name, error });
                Err(NpmRegistryPackageInfoLoadError::LoadError(failure))
            }
        }
    }
}

fn lone_version(name: &str, manifest: NpmPackageVersionInfo) -> NpmPackageInfo {
    let version = manifest.version.clone();
    NpmPackageInfo {
        name: name.into(),
        dist_tags: [("latest".to_owned(), version.clone())].into(),
        versions: HashMap::from([(version, manifest)]).into(),
        time: HashMap::new(),
    }
}
