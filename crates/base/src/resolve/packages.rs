//! Reads `package.json` files for module resolution.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use deno_package_json::{PackageJson, PackageJsonCache, PackageJsonCacheResult, PackageJsonRc};
use node_resolver::PackageJsonResolver;
use node_resolver::errors::PackageJsonLoadError;
use serde_json::Value;
use sys_traits::impls::RealSys;

use crate::json;

pub type Packages = Arc<PackageJsonResolver<RealSys>>;

/// A `package.json` for which `may_read` is false counts as absent.
pub fn packages(may_read: fn(&Path) -> bool) -> Packages {
    let cache = TolerantCache {
        may_read,
        known: Mutex::default(),
    };
    Arc::new(PackageJsonResolver::new(RealSys, Some(Arc::new(cache))))
}

/// Whether the file's extension, or else the nearest `package.json`, says that it is an ES module.
pub fn is_declared_esm(packages: &Packages, file: &Path) -> Result<bool, PackageJsonLoadError> {
    Ok(match file.extension().and_then(OsStr::to_str) {
        Some("mjs" | "mts" | "wasm") => true,
        Some("cjs" | "cts" | "json" | "node") => false,
        _ => {
            let package = packages.get_closest_package_json(file)?;
            package.is_some_and(|package| package.typ == "module")
        }
    })
}

/// Reads on a miss, so that a file which discovery accepts (a BOM, comments, a trailing comma) is
/// accepted here too. What it cannot read is left to the resolver, which reports the error.
#[derive(Debug)]
struct TolerantCache {
    may_read: fn(&Path) -> bool,
    known: Mutex<HashMap<OsString, Option<PackageJsonRc>>>,
}

impl PackageJsonCache for TolerantCache {
    fn get(&self, path: &Path) -> PackageJsonCacheResult {
        if let Some(package) = self.known.lock().unwrap().get(path.as_os_str()) {
            return PackageJsonCacheResult::Hit(package.clone());
        }
        if !path.is_file() {
            // A dependency's own folders stay as they are, but a plugin may add a package.
            let folder = path.parent().unwrap_or(path);
            if folder.iter().any(|name| name == "node_modules") && folder.is_dir() {
                self.set(path.to_owned(), None);
            }
            return PackageJsonCacheResult::Hit(None);
        }
        if !(self.may_read)(path) {
            return PackageJsonCacheResult::Hit(None);
        }
        let Some(package) = read(path) else {
            return PackageJsonCacheResult::NotCached;
        };
        self.set(path.to_owned(), Some(package.clone()));
        PackageJsonCacheResult::Hit(Some(package))
    }

    fn set(&self, path: PathBuf, package: Option<PackageJsonRc>) {
        self.known.lock().unwrap().insert(path.into(), package);
    }
}

fn read(path: &Path) -> Option<PackageJsonRc> {
    let value = json::read_file(path).ok()??;
    let mut package = PackageJson::load_from_value(path.to_owned(), value).ok()?;
    if let Some(main) = package.exports.as_mut().and_then(|all| all.get_mut(".")) {
        remove_own_folder(main);
    }
    Some(Arc::new(package))
}

/// `node_resolver` overflows its stack on a package that exports its own folder as its main module.
fn remove_own_folder(target: &mut Value) {
    match target {
        Value::String(path) if Path::new(path) == Path::new(".") => *target = Value::Null,
        Value::Array(choices) => choices.iter_mut().for_each(remove_own_folder),
        Value::Object(conditions) => conditions.values_mut().for_each(remove_own_folder),
        _ => {}
    }
}
