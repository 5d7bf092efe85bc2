//! `package.json` files, as module resolution sees them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use clinch_base::json;
use deno_package_json::{PackageJson, PackageJsonCache, PackageJsonCacheResult, PackageJsonRc};
use node_resolver::PackageJsonResolver;
use sys_traits::impls::RealSys;

use super::checker;

pub type Packages = Arc<PackageJsonResolver<RealSys>>;

pub fn resolver() -> Packages {
    let cache = Arc::new(TolerantCache::default());
    Arc::new(PackageJsonResolver::new(RealSys, Some(cache)))
}

/// Reads on a miss, so that a file which discovery accepts (a BOM, comments, a trailing comma) is
/// accepted here too. What it cannot read is left to the resolver, which reports the error.
#[derive(Debug, Default)]
struct TolerantCache(Mutex<HashMap<OsString, Option<PackageJsonRc>>>);

impl PackageJsonCache for TolerantCache {
    fn get(&self, path: &Path) -> PackageJsonCacheResult {
        if let Some(package) = self.0.lock().unwrap().get(path.as_os_str()) {
            return PackageJsonCacheResult::Hit(package.clone());
        }
        if checker::module(path).is_err() {
            return PackageJsonCacheResult::Hit(None);
        }
        let package = match json::read_file(path) {
            Ok(Some(value)) => PackageJson::load_from_value(path.to_owned(), value).ok(),
            Ok(None) => {
                // A dependency's own folders stay as they are, but a plugin may add a package.
                let folder = path.parent().unwrap_or(path);
                if folder.iter().any(|name| name == "node_modules") && folder.is_dir() {
                    self.set(path.to_owned(), None);
                }
                return PackageJsonCacheResult::Hit(None);
            }
            Err(_) => None,
        };
        let Some(package) = package.map(Arc::new) else {
            return PackageJsonCacheResult::NotCached;
        };
        self.set(path.to_owned(), Some(package.clone()));
        PackageJsonCacheResult::Hit(Some(package))
    }

    fn set(&self, path: PathBuf, package: Option<PackageJsonRc>) {
        self.0.lock().unwrap().insert(path.into(), package);
    }
}
