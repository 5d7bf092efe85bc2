//! Narrows a manifest to what is installed, before the resolver sees it.
//!
//! As under Cline, peers and `@cline/*` are left out. The resolver knows only registries, so a git,
//! tarball or `file:` dependency is shown to it as an alias of a package whose name holds the
//! specifier.

use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use deno_npm::registry::NpmPackageVersionInfo;

use crate::install::source::{Source, local_dependency};

const EXTERNAL: &str = "external:";

/// `folder` is where the package lies, relative to the plugin, if it is one of the plugin's own.
pub fn narrow(mut manifest: NpmPackageVersionInfo, folder: Option<&Path>) -> NpmPackageVersionInfo {
    for dependencies in [
        &mut manifest.dependencies,
        &mut manifest.optional_dependencies,
    ] {
        dependencies.retain(|name, specifier| {
            let external = match (local_dependency(specifier), folder) {
                (Some(path), _) if path.starts_with(['/', '~']) && folder.is_some() => {
                    Some(specifier.to_string())
                }
                (Some(path), Some(folder)) => Some(format!("file:{}", tidy(&folder.join(path)))),
                // It is in the package's own tarball, or nowhere.
                (Some(_), None) => return false,
                (None, _) => {
                    Source::of_dependency(specifier, Path::new("/")).map(|_| specifier.to_string())
                }
            };
            if let Some(external) = external {
                let alias = format!(
                    "npm:{EXTERNAL}{}@latest",
                    BASE64_URL_SAFE_NO_PAD.encode(external)
                );
                *specifier = alias.as_str().into();
            }
            !name.starts_with("@cline/")
        });
    }
    NpmPackageVersionInfo {
        version: manifest.version,
        dist: manifest.dist,
        dependencies: manifest.dependencies,
        optional_dependencies: manifest.optional_dependencies,
        bundle_dependencies: manifest.bundle_dependencies,
        bundled_dependencies: manifest.bundled_dependencies,
        os: manifest.os,
        cpu: manifest.cpu,
        deprecated: manifest.deprecated,
        ..Default::default()
    }
}

/// The specifier in a name that [`narrow`] made up.
pub fn external_specifier(name: &str) -> Option<String> {
    String::from_utf8(
        BASE64_URL_SAFE_NO_PAD
            .decode(name.strip_prefix(EXTERNAL)?)
            .ok()?,
    )
    .ok()
}

/// One spelling for each folder, or a cycle of `file:` dependencies would never end.
fn tidy(path: &Path) -> String {
    let mut names: Vec<&str> = Vec::new();
    for name in path.to_str().unwrap_or_default().split('/') {
        match name {
            "." => {}
            "" if !names.is_empty() => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            name => names.push(name),
        }
    }
    if names.is_empty() {
        ".".to_owned()
    } else {
        names.join("/")
    }
}
