//! Reads source files, and decides how each one is run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use clinch_base::protocol::Location;
use clinch_base::resolve::{self, Packages};
use clinch_base::{bom, footprint};
use deno_ast::MediaType;
use deno_error::JsErrorBox;
use node_resolver::errors::PackageJsonLoadError;
use url::Url;

use super::cache::Cache;
use super::compile::SyntaxError;
use super::{checker, compile};

#[derive(Clone)]
pub struct Sources {
    pub cache: Cache,
    pub packages: Packages,
    /// The folders of the packages that the plugin may import without having them.
    pub supplied: Arc<[PathBuf]>,
    /// The plugin's package if that lies in a `node_modules`, and otherwise `/`. `node` has none.
    own_root: Option<PathBuf>,
}

impl Sources {
    pub fn new(entry: Option<&Path>, cache: Cache) -> Self {
        Self {
            cache,
            packages: resolve::packages(|path| {
                footprint::note_path(path);
                checker::check_module(path).is_ok()
            }),
            supplied: Arc::default(),
            own_root: entry.map(own_root),
        }
    }

    /// Whether the file is part of the plugin, and not of a dependency.
    pub fn is_own(&self, path: &Path) -> bool {
        self.own_root.as_ref().is_some_and(|root| {
            let rest = path.strip_prefix(root).unwrap_or(path);
            !rest.iter().any(|name| name == "node_modules")
        })
    }

    /// Whether the file gets jiti's semantics rather than Node's.
    pub fn is_lenient(&self, path: &Path) -> bool {
        MediaType::from_path(path).is_emittable() || self.is_own(path)
    }

    /// Whether the extension or the nearest `package.json` says "ES module".
    pub fn is_declared_esm(&self, path: &Path) -> Result<bool, PackageJsonLoadError> {
        resolve::is_declared_esm(&self.packages, path)
    }

    /// Reads a module. Only a plugin's own has to be UTF-8: Node runs packages that are not, and
    /// their users cannot mend them.
    pub fn text(&self, path: &Path) -> Result<String, JsErrorBox> {
        if !self.is_own(path) {
            return read(path);
        }
        let url = url(path).map_err(JsErrorBox::from_err)?;
        Ok(decode(&url, read_bytes(path)?)?)
    }

    /// Gives the file's text, with its types stripped if it has any.
    pub fn javascript(&self, url: &Url) -> Result<String, JsErrorBox> {
        let source = self.text(&path(url)?)?;
        if !MediaType::from_specifier(url).is_emittable() {
            return Ok(source);
        }
        let strip = || compile::strip_types(url, &source);
        self.cache.derived("stripped", url, &source, strip)
    }
}

fn own_root(entry: &Path) -> PathBuf {
    let is_package = |folder: &&Path| {
        let mut parents = folder.iter().rev().skip(1);
        let is_scope = |name: &OsStr| name.as_encoded_bytes().starts_with(b"@");
        parents.find(|name| !is_scope(name)) == Some(OsStr::new("node_modules"))
    };
    let package = entry.ancestors().find(is_package);
    package.unwrap_or(Path::new("/")).to_owned()
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, JsErrorBox> {
    footprint::note_module(path);
    checker::check_module(path)
        .and_then(|()| fs::read(path))
        .map_err(|error| {
            let message = format!("cannot read {}: {error}", path.display());
            JsErrorBox::from_err(io::Error::new(error.kind(), message))
        })
}

/// Reads the file as text, without the byte order mark that the parser rejects.
pub fn read(path: &Path) -> Result<String, JsErrorBox> {
    let text = String::from_utf8(read_bytes(path)?);
    let text = text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(bom::strip_owned(text))
}

/// As [`read`], but refuses bytes that are not UTF-8, and says where the first of them is.
pub fn decode(url: &Url, bytes: Vec<u8>) -> Result<String, SyntaxError> {
    // UTF-16 with no byte order mark can be valid UTF-8, in which every other character is NUL.
    let is_wide = bytes.iter().take(2).any(|byte| *byte == 0);
    let before = match String::from_utf8(bytes) {
        _ if is_wide => String::new(),
        Ok(text) => return Ok(bom::strip_owned(text)),
        Err(error) => {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            bom::strip(&String::from_utf8_lossy(valid)).to_owned()
        }
    };
    let place = Location::at(PathBuf::new(), &before, before.len());
    Err(SyntaxError {
        description: "the file is not UTF-8 text; save it as UTF-8".to_owned(),
        url: url.clone().into(),
        position: Some((place.line, place.column)),
    })
}

pub fn is_javascript(path: &Path) -> bool {
    matches!(
        MediaType::from_path(path),
        MediaType::JavaScript | MediaType::Mjs | MediaType::Cjs
    )
}

pub fn url(path: &Path) -> io::Result<Url> {
    Url::from_file_path(path)
        .map_err(|()| io::Error::other(format!("{} is not an absolute path", path.display())))
}

pub fn path(url: &Url) -> Result<PathBuf, JsErrorBox> {
    let path = url.to_file_path().ok().filter(|_| url.scheme() == "file");
    path.ok_or_else(|| JsErrorBox::type_error(format!("cannot import {url}: it is not a file")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_inside_node_modules_owns_its_package_alone() {
        for package in ["/i/node_modules/plugin", "/i/node_modules/@scope/plugin"] {
            let package = Path::new(package);
            let sources = Sources::new(Some(&package.join("dist/index.js")), Cache::default());
            assert!(sources.is_own(&package.join("lib/util.js")));
            assert!(!sources.is_own(&package.join("node_modules/zod/index.js")));
            assert!(!sources.is_own(Path::new("/i/node_modules/@scope/other/index.js")));
        }
    }
}
