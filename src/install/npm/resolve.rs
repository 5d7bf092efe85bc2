//! Chooses a version of every dependency, with `deno_npm`'s resolver.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use deno_error::JsErrorBox;
use deno_npm::registry::{
    NpmPackageInfo, NpmPackageVersionInfo, NpmRegistryApi, NpmRegistryPackageInfoLoadError,
};
use deno_npm::resolution::{
    AddPkgReqsOptions, NpmOverrides, NpmPackageVersionResolutionError, NpmResolutionError,
    NpmResolutionSnapshot, NpmVersionResolver, Reporter,
};
use deno_npm::{NpmPackageId, NpmResolutionPackage};
use deno_semver::package::{PackageNv, PackageReq};
use deno_semver::{Version, VersionReq};
use futures::StreamExt;
use futures::channel::mpsc;
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::production::{external_specifier, narrow};
use crate::install::fetch::Fetcher;
use crate::install::source::local_dependency;
use crate::install::{Result, failure, redact};
use crate::json;
use crate::store::record::{Dependency, Edges, Graph, Pin};

/// The name under which the resolver is shown the plugin itself. No real package can have it.
const ROOT: &str = "the plugin";
const MAX_PACKAGES: usize = 5000;

type Loaded = Result<Arc<NpmPackageInfo>>;

/// The graph for a `package.json`.
pub async fn resolve(fetcher: &Fetcher<'_>, manifest: &Value) -> Result<Graph> {
    let root = narrow(read_manifest(manifest)?, Some(Path::new("")));
    if root.dependencies.is_empty() && root.optional_dependencies.is_empty() {
        return Ok(Graph::default());
    }
    let own = root
        .dependencies
        .iter()
        .map(|(name, range)| (name.clone(), range.clone()))
        .collect();
    let overrides =
        NpmOverrides::from_value(manifest["overrides"].clone(), &own, &Default::default());
    let versions = NpmVersionResolver {
        overrides: Arc::new(
            overrides.map_err(|error| failure(format!("`overrides` in package.json: {error}")))?,
        ),
        ..Default::default()
    };
    let packages = Packages {
        fetcher,
        root: Arc::new(lone_version(ROOT, root)),
        loaded: Default::default(),
        external: Default::default(),
        unavailable: Default::default(),
        failed_names: Default::default(),
    };

    // The resolver fails on an optional dependency that cannot be had, where npm goes on without
    // it. So drop it wherever it is optional, then likewise whatever needs it, and try again.
    loop {
        let chosen = Mutex::default();
        let error = match packages.solve(&versions, &chosen).await {
            Ok(snapshot) => return packages.graph(&snapshot).await,
            Err(error) => error,
        };
        let (name, error) = packages.blame(error);
        let chosen = chosen.into_inner().unwrap_or_default();
        match name {
            Some(name) if packages.give_up(&name, &chosen).await => {}
            _ => return Err(error),
        }
    }
}

fn read_manifest(manifest: &Value) -> Result<NpmPackageVersionInfo> {
    let mut fields = json!({ "version": "0.0.0" });
    for key in [
        "dependencies",
        "optionalDependencies",
        "bundleDependencies",
        "bundledDependencies",
        "os",
        "cpu",
    ] {
        let value = &manifest[key];
        let is_map = |value: &Value| {
            value
                .as_object()
                .is_some_and(|map| map.values().all(Value::is_string))
        };
        if matches!(key, "dependencies" | "optionalDependencies")
            && !value.is_null()
            && !is_map(value)
            && *value != json!([])
        {
            return Err(failure(format!(
                "`{key}` in package.json must map each name to a version, as a string"
            )));
        }
        if value.is_object() || value.is_array() {
            fields[key] = value.clone();
        }
    }
    serde_json::from_str(&fields.to_string())
        .map_err(|error| failure(format!("package.json: {error}")))
}

fn lone_version(name: &str, manifest: NpmPackageVersionInfo) -> NpmPackageInfo {
    let version: Version = manifest.version.clone();
    NpmPackageInfo {
        name: name.into(),
        dist_tags: [("latest".to_owned(), version.clone())].into(),
        versions: HashMap::from([(version, manifest)]).into(),
        time: HashMap::new(),
    }
}

/// Everything that the resolver can ask about, each loaded once.
struct Packages<'a> {
    fetcher: &'a Fetcher<'a>,
    root: Arc<NpmPackageInfo>,
    loaded: RefCell<HashMap<String, Rc<OnceCell<Loaded>>>>,
    external: RefCell<HashMap<String, Pin>>,
    unavailable: RefCell<HashSet<String>>,
    failed_names: RefCell<HashMap<String, String>>,
}

impl Packages<'_> {
    async fn solve(
        &self,
        versions: &NpmVersionResolver,
        all_chosen: &Mutex<Vec<PackageNv>>,
    ) -> std::result::Result<NpmResolutionSnapshot, NpmResolutionError> {
        let latest = VersionReq::parse_from_npm("latest").expect("a tag is a requirement");
        let root = [PackageReq {
            name: ROOT.into(),
            version_req: latest,
        }];
        let options = AddPkgReqsOptions {
            package_reqs: &root,
            version_resolver: versions,
            should_dedup: true,
        };
        // The resolver takes one package at a time. Meanwhile, fetch what it will ask for next.
        let (sender, chosen) = mpsc::unbounded();
        let reporter = Chosen(sender, all_chosen);
        let prefetching = chosen.for_each_concurrent(None, |chosen| self.prefetch(chosen));
        tokio::select! {
            result = NpmResolutionSnapshot::default().add_pkg_reqs(self, options, Some(&reporter)) => result.into_result(),
            () = prefetching => unreachable!("the reporter holds the sender"),
        }
    }

    async fn prefetch(&self, chosen: PackageNv) {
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
            .fetch_dependency(specifier, Pin::default(), &folder, &Default::default())
            .await?;
        self.external.borrow_mut().insert(name.to_owned(), pin);
        let manifest = json::read_file(&folder.join("package.json"))?.unwrap_or_default();
        let own_folder = local_dependency(specifier)
            .map(Path::new)
            .filter(|path| self.fetcher.base.join(path).is_dir());
        Ok(lone_version(
            name,
            narrow(read_manifest(&manifest)?, own_folder),
        ))
    }

    /// The package that the resolver could not have, and why.
    fn blame(&self, error: NpmResolutionError) -> (Option<String>, crate::Error) {
        use NpmPackageVersionResolutionError::{DistTagNotFound, VersionReqNotMatched};
        match error {
            NpmResolutionError::Resolution(VersionReqNotMatched {
                package_name,
                version_req,
                ..
            }) => {
                let cause = format!(
                    "the dependency {package_name} has no version that matches {version_req}"
                );
                (Some(package_name.to_string()), failure(cause))
            }
            NpmResolutionError::Resolution(DistTagNotFound {
                package_name,
                dist_tag,
            }) => {
                let cause = format!("the dependency {package_name} has no tag {dist_tag:?}");
                (Some(package_name.to_string()), failure(cause))
            }
            NpmResolutionError::DependencyEntry(entry) => {
                let (parent, name, range) = (&entry.parent_nv.name, &entry.key, &entry.value);
                let parent = external_specifier(parent).unwrap_or_else(|| parent.to_string());
                (
                    None,
                    failure(format!(
                        "{parent} depends on {name} at {range:?}, which is not a version range"
                    )),
                )
            }
            other => {
                let cause = other.to_string();
                (
                    self.failed_names.borrow().get(&cause).cloned(),
                    failure(cause),
                )
            }
        }
    }

    /// Marks a package as unavailable or, if it is already, those that cannot do without one that
    /// is. Returns whether that is any news.
    async fn give_up(&self, name: &str, chosen: &[PackageNv]) -> bool {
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

    async fn graph(&self, snapshot: &NpmResolutionSnapshot) -> Result<Graph> {
        let mut graph = Graph::default();
        for package in snapshot.all_packages_for_every_system() {
            let PackageNv { name, version } = &package.id.nv;
            if name == ROOT {
                graph.edges = edges(package);
                continue;
            }
            let external = self.external.borrow().get(name.as_str()).cloned();
            let pin = match external {
                Some(pin) => pin,
                None => {
                    self.fetcher
                        .registry
                        .pin(name, version, package.dist.as_ref())
                        .await?
                }
            };
            let [os, cpu] = [&package.system.os, &package.system.cpu]
                .map(|list| list.iter().map(ToString::to_string).collect());
            graph.packages.insert(
                key(&package.id),
                Dependency {
                    pin,
                    os,
                    cpu,
                    edges: edges(package),
                },
            );
        }
        for name in self.unavailable.borrow().iter() {
            let name = external_specifier(name).unwrap_or_else(|| name.clone());
            self.fetcher.installer.warn(redact(&format!(
                "left out the optional dependency {name}, which cannot be fetched"
            )));
        }
        Ok(graph)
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
    ) -> std::result::Result<Arc<NpmPackageInfo>, NpmRegistryPackageInfoLoadError> {
        self.load(name)
            .await
            .map(|info| self.without_unavailable(info))
            .map_err(|error| {
                self.failed_names
                    .borrow_mut()
                    .insert(error.to_string(), name.to_owned());
                NpmRegistryPackageInfoLoadError::LoadError(Arc::new(JsErrorBox::generic(
                    error.to_string(),
                )))
            })
    }
}

#[derive(Debug)]
struct Chosen<'a>(mpsc::UnboundedSender<PackageNv>, &'a Mutex<Vec<PackageNv>>);

impl Reporter for Chosen<'_> {
    fn on_resolved(&self, _: &PackageReq, chosen: &PackageNv) {
        let _ = self.0.unbounded_send(chosen.clone());
        if let Ok(mut all) = self.1.lock() {
            all.push(chosen.clone());
        }
    }
}

fn key(id: &NpmPackageId) -> String {
    external_specifier(&id.nv.name)
        .map_or_else(|| id.nv.to_string(), |specifier| redact(&specifier))
}

fn edges(package: &NpmResolutionPackage) -> Edges {
    let all = package
        .dependencies
        .iter()
        .map(|(name, id)| (name.to_string(), key(id)));
    let is_optional = |(name, _): &(String, String)| {
        package
            .optional_dependencies
            .iter()
            .any(|optional| optional == name.as_str())
    };
    let (optional_dependencies, dependencies) = all.partition(is_optional);
    Edges {
        dependencies,
        optional_dependencies,
    }
}
