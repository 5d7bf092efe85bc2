//! Narrows a manifest to what is installed, before the resolver sees it.
//!
//! As under Cline, peers and `@cline/*` are left out. The resolver knows only registries, so a git,
//! tarball or `file:` dependency is shown to it as an alias of a package whose name holds the
//! specifier.

use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use clinch_base::redact::failure;
use deno_npm::registry::NpmPackageVersionInfo;
use serde_json::{Value, json};

use crate::result::Result;
use crate::source::Source;
use crate::source::parse::local_dependency;

const EXTERNAL: &str = "external:";

/// Like [`narrow`], for a `package.json`, which no registry has checked.
pub fn read(manifest: &Value, folder: Option<&Path>) -> Result<NpmPackageVersionInfo> {
    const MAPS: [&str; 2] = ["dependencies", "optionalDependencies"];
    const LISTS: [&str; 4] = ["bundleDependencies", "bundledDependencies", "os", "cpu"];
    let is_map = |value: &Value| match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(Value::is_string),
        _ => false,
    };
    if let Some(key) = MAPS.into_iter().find(|key| !is_map(&manifest[*key])) {
        return Err(failure(format!(
            "`{key}` in package.json must map each name to a version, as a string"
        )));
    }
    let mut fields = json!({ "version": "0.0.0" });
    for key in MAPS.into_iter().chain(LISTS) {
        if let value @ (Value::Object(_) | Value::Array(_)) = &manifest[key] {
            fields[key] = value.clone();
        }
    }
    let manifest = serde_json::from_str(&fields.to_string())
        .map_err(|error| failure(format!("package.json: {error}")))?;
    Ok(narrow(manifest, folder))
}

/// Keeps only the fields that an install needs. `folder` is where the package lies, relative to the
/// plugin, if it is one of the plugin's own.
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
                (Some(path), Some(folder)) => {
                    Some(format!("file:{}", normalize(&folder.join(path))))
                }
                // A registry package's `file:` dependency is in its own tarball, or nowhere.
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

/// Recovers the specifier from a name that [`narrow`] made up.
pub fn external_specifier(name: &str) -> Option<String> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(name.strip_prefix(EXTERNAL)?);
    String::from_utf8(bytes.ok()?).ok()
}

/// What a message calls the package.
pub fn shown_name(name: &str) -> String {
    external_specifier(name).unwrap_or_else(|| name.to_owned())
}

/// Gives each folder one spelling, or a cycle of `file:` dependencies would never end.
fn normalize(path: &Path) -> String {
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
