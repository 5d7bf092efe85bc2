//! Chooses a version of every dependency, with `deno_npm`'s resolver.
//!
//! Deno's installer is not used, because it can neither limit what an archive unpacks to nor fetch
//! git and tarball dependencies.

use std::path::Path;
use std::sync::{Arc, Mutex};

use clinch_base::redact::{failure, redact};
use clinch_store::record::{Dependency, Edges, Graph};
use deno_npm::registry::NpmRegistryPackageInfoLoadError::LoadError;
use deno_npm::resolution::{
    AddPkgReqsOptions, NpmOverrides, NpmPackageVersionResolutionError, NpmResolutionError,
    NpmResolutionSnapshot, NpmVersionResolver, Reporter,
};
use deno_npm::{NpmPackageId, NpmResolutionPackage};
use deno_semver::VersionReq;
use deno_semver::package::{PackageNv, PackageReq};
use futures::StreamExt;
use futures::channel::mpsc;
use serde_json::Value;

use crate::fetch::fetcher::Fetcher;
use crate::fetch::manifest;
use crate::fetch::manifest::{external_specifier, shown_name};
use crate::npm::packages::{LoadFailure, Packages, ROOT};
use crate::result::Result;

/// Resolves the dependencies of a `package.json`.
#[tracing::instrument(level = "debug", skip_all)]
pub async fn resolve(fetcher: &Fetcher<'_>, manifest: &Value) -> Result<Graph> {
    let root = manifest::read(manifest, Some(Path::new("")))?;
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
    let packages = Packages::new(fetcher, root);

    // The resolver fails on an optional dependency that cannot be had, where npm goes on without
    // it. So drop it wherever it is optional, then likewise whatever needs it, and try again.
    loop {
        let (outcome, chosen) = solve(&packages, &versions).await;
        let (name, cause) = match outcome {
            Ok(snapshot) => return graph(&packages, &snapshot).await,
            Err(error) => failed_package(error),
        };
        match name {
            Some(name) if packages.mark_unavailable(&name, &chosen).await => {}
            _ => return Err(failure(cause)),
        }
    }
}

/// Runs the resolver once. Also returns the versions that it had chosen, even if it then failed.
async fn solve(
    packages: &Packages<'_>,
    versions: &NpmVersionResolver,
) -> (
    Result<NpmResolutionSnapshot, NpmResolutionError>,
    Vec<PackageNv>,
) {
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
    let (sender, receiver) = mpsc::unbounded();
    let chosen = Chosen {
        sender,
        all: Mutex::default(),
    };
    let prefetching = receiver.for_each_concurrent(None, |chosen| packages.prefetch(chosen));
    let resolving = NpmResolutionSnapshot::default().add_pkg_reqs(packages, options, Some(&chosen));
    let outcome = tokio::select! {
        result = resolving => result.into_result(),
        () = prefetching => unreachable!("the reporter holds the sender"),
    };
    (outcome, chosen.all.into_inner().unwrap_or_default())
}

#[derive(Debug)]
struct Chosen {
    sender: mpsc::UnboundedSender<PackageNv>,
    all: Mutex<Vec<PackageNv>>,
}

impl Reporter for Chosen {
    fn on_resolved(&self, _: &PackageReq, chosen: &PackageNv) {
        let _ = self.sender.unbounded_send(chosen.clone());
        if let Ok(mut all) = self.all.lock() {
            all.push(chosen.clone());
        }
    }
}

/// Returns the package that the resolver failed on, if one is to blame, and the cause.
fn failed_package(error: NpmResolutionError) -> (Option<String>, String) {
    use NpmPackageVersionResolutionError::{DistTagNotFound, VersionReqNotMatched};
    match error {
        NpmResolutionError::Resolution(VersionReqNotMatched {
            package_name,
            version_req,
            ..
        }) => (
            Some(package_name.to_string()),
            format!("the dependency {package_name} has no version that matches {version_req}"),
        ),
        NpmResolutionError::Resolution(DistTagNotFound {
            package_name,
            dist_tag,
        }) => (
            Some(package_name.to_string()),
            format!("the dependency {package_name} has no tag {dist_tag:?}"),
        ),
        NpmResolutionError::DependencyEntry(entry) => {
            let parent = shown_name(&entry.parent_nv.name);
            let (name, range) = (&entry.key, &entry.value);
            let cause =
                format!("{parent} depends on {name} at {range:?}, which is not a version range");
            (None, cause)
        }
        NpmResolutionError::Registry(LoadError(error)) => {
            let failed = error.get_ref().downcast_ref::<LoadFailure>();
            (failed.map(|failed| failed.name.clone()), error.to_string())
        }
        other => (None, other.to_string()),
    }
}

async fn graph(packages: &Packages<'_>, snapshot: &NpmResolutionSnapshot) -> Result<Graph> {
    let mut graph = Graph::default();
    for package in snapshot.all_packages_for_every_system() {
        if package.id.nv.name == ROOT {
            graph.edges = edges(package);
            continue;
        }
        let [os, cpu] = [&package.system.os, &package.system.cpu]
            .map(|list| list.iter().map(ToString::to_string).collect());
        let dependency = Dependency {
            pin: packages.pin(package).await?,
            os,
            cpu,
            edges: edges(package),
        };
        graph.packages.insert(key(&package.id), dependency);
    }
    packages.warn_of_unavailable();
    Ok(graph)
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
