//! Turns an import specifier into a URL: by Node's rules, and then by jiti's looser ones.

use std::borrow::Cow;
use std::sync::Arc;

use deno_resolver::npm::{
    ByonmInNpmPackageChecker, ByonmNpmResolver, ByonmNpmResolverCreateOptions,
};
use node_resolver::cache::NodeResolutionSys;
use node_resolver::errors::NodeResolveError;
use node_resolver::{
    DenoIsBuiltInNodeModuleChecker, NodeConditionOptions, NodeResolutionKind, NodeResolverOptions,
    ResolutionMode,
};
use sys_traits::impls::RealSys;
use url::Url;

use super::host_modules;
use super::packages::Packages;
use super::real_paths::RealPaths;

// "Byonm" is Deno's "bring your own node_modules": Node's plain walk up the folders.
pub type InNpm = ByonmInNpmPackageChecker;
pub type Npm = ByonmNpmResolver<RealSys>;
pub type NodeResolver = deno_runtime::deno_node::NodeResolver<InNpm, Npm, RealSys>;

/// In the order in which they win.
const EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "ts", "tsx", "mts", "cts", "json"];

#[derive(Clone)]
pub struct Resolver {
    pub node: Arc<NodeResolver>,
    pub npm: Npm,
    pub real_paths: Arc<RealPaths>,
}

impl Resolver {
    pub fn new(packages: &Packages) -> Self {
        let real_paths = Arc::new(RealPaths::default());
        let sys = NodeResolutionSys::new(RealSys, Some(real_paths.clone()));
        let npm = ByonmNpmResolver::new(ByonmNpmResolverCreateOptions {
            root_node_modules_dir: None,
            search_stop_dir: None,
            sys: sys.clone(),
            pkg_json_resolver: packages.clone(),
        });
        // Node's conditions; the default list also has "deno".
        let conditions = ["node", "import", "module-sync"].map(Cow::Borrowed);
        let options = NodeResolverOptions {
            conditions: NodeConditionOptions {
                import_conditions_override: Some(conditions.to_vec()),
                ..Default::default()
            },
            ..Default::default()
        };
        let node = Arc::new(node_resolver::NodeResolver::new(
            ByonmInNpmPackageChecker,
            DenoIsBuiltInNodeModuleChecker,
            npm.clone(),
            packages.clone(),
            sys,
            options,
        ));
        Self {
            node,
            npm,
            real_paths,
        }
    }

    pub fn resolve(&self, specifier: &str, referrer: &Url) -> Result<Url, NodeResolveError> {
        if let Some(url) = host_modules::resolve(specifier) {
            return Ok(url);
        }
        if let Ok(url) = Url::parse(specifier)
            && url.scheme() != "file"
        {
            return Ok(url);
        }
        let attempt = |specifier: &str, mode| {
            self.node
                .resolve(specifier, referrer, mode, NodeResolutionKind::Execution)
                .and_then(|resolution| resolution.into_url())
        };
        let url = attempt(specifier, ResolutionMode::Import).or_else(|error| {
            let found = |spelling: &str| attempt(spelling, ResolutionMode::Import).ok();
            let mut spellings = other_spellings(specifier);
            // jiti takes a specifier for a path, where Node takes it for a URL.
            let literal = specifier
                .replace('%', "%25")
                .replace('#', "%23")
                .replace('?', "%3F");
            if literal != specifier && specifier.starts_with(['.', '/']) {
                spellings.push(literal.clone());
                spellings.extend(other_spellings(&literal));
            }
            (spellings.iter().find_map(|spelling| found(spelling)))
                .or_else(|| {
                    attempt(specifier, ResolutionMode::Require)
                        .ok()
                        .filter(exists)
                })
                .ok_or(error)
        })?;
        Ok(real_url(&url, &self.real_paths).unwrap_or(url))
    }
}

fn exists(url: &Url) -> bool {
    url.to_file_path().is_ok_and(|path| path.is_file())
}

/// With links followed, so that a file is one module however it is reached.
fn real_url(url: &Url, real_paths: &RealPaths) -> Option<Url> {
    let path = real_paths.of(&super::sources::path(url).ok()?).ok()?;
    let mut real = Url::from_file_path(path).ok()?;
    real.set_query(url.query());
    real.set_fragment(url.fragment());
    Some(real)
}

/// `.ts` for `.js`, an extension added, a folder's index.
fn other_spellings(specifier: &str) -> Vec<String> {
    let is_path = specifier.starts_with(['.', '/']);
    let name_segments = if specifier.starts_with('@') { 2 } else { 1 };
    // The package "x" must not find the package "x.js".
    if !is_path && specifier.split('/').count() <= name_segments {
        return Vec::new();
    }
    let mut spellings = Vec::new();
    for (js, ts) in [
        (".js", "ts"),
        (".js", "tsx"),
        (".jsx", "tsx"),
        (".mjs", "mts"),
        (".cjs", "cts"),
    ] {
        let stem = specifier.strip_suffix(js);
        spellings.extend(stem.map(|stem| format!("{stem}.{ts}")));
    }
    if !specifier.ends_with(['/', '.']) {
        spellings.extend(EXTENSIONS.map(|extension| format!("{specifier}.{extension}")));
    }
    let folder = specifier.trim_end_matches('/');
    spellings.extend(EXTENSIONS.map(|extension| format!("{folder}/index.{extension}")));
    spellings
}
