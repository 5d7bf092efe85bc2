//! Decides which file a specifier means: by Node's rules, and then by the looser ones of jiti,
//! which Cline loads plugins with.
//!
//! The worker's loader and the scan in [`crate::imports`] both ask this resolver. That is why
//! trust, the cache key and the read policy cover the same files that a worker runs.

mod packages;
mod real_paths;

use std::borrow::Cow;
use std::iter::once;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deno_resolver::npm::{
    ByonmInNpmPackageChecker, ByonmNpmResolver, ByonmNpmResolverCreateOptions,
};
use node_resolver::cache::NodeResolutionSys;
use node_resolver::errors::{FinalizeResolutionError, ModuleNotFoundError, NodeResolveError};
use node_resolver::{
    DenoIsBuiltInNodeModuleChecker, NodeConditionOptions, NodeResolutionKind, NodeResolverOptions,
    ResolutionMode, UrlOrPath,
};
use sys_traits::impls::RealSys;
use url::Url;

pub use self::packages::{Packages, is_declared_esm, packages};
pub use self::real_paths::RealPaths;
use crate::files::absolute;
use crate::footprint;
use crate::imports::is_installed;

// "Byonm" is Deno's "bring your own node_modules": Node's plain walk up the folders.
pub type InNpm = ByonmInNpmPackageChecker;
pub type Npm = ByonmNpmResolver<RealSys>;
type NodeResolver =
    node_resolver::NodeResolver<InNpm, DenoIsBuiltInNodeModuleChecker, Npm, RealSys>;

/// The URL scheme of the built-in `@cline/*` modules.
pub const HOST_SCHEME: &str = "clinch";

/// The extensions that `import` tries, in the order in which they win.
const IMPORT_EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "ts", "tsx", "mts", "cts", "json"];
/// The extensions that `require` tries, before it falls back on the rules of `import`.
const REQUIRE_EXTENSIONS: [&str; 6] = ["js", "cjs", "mjs", "wasm", "json", "node"];
/// TypeScript names a file in an import by the extension that it has once it is compiled.
const SOURCE_EXTENSIONS: [(&str, &str); 5] = [
    (".js", "ts"),
    (".js", "tsx"),
    (".jsx", "tsx"),
    (".mjs", "mts"),
    (".cjs", "cts"),
];

#[derive(Clone)]
pub struct Resolver {
    pub node: Arc<NodeResolver>,
    pub npm: Npm,
    pub packages: Packages,
    pub real_paths: Arc<RealPaths>,
    /// The folders of packages that are found from anywhere, unless a `node_modules` has them.
    pub supplied: Arc<[PathBuf]>,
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
        // These are Node's conditions; the default list also has "deno".
        let conditions = ["node", "import", "module-sync"].map(Cow::Borrowed);
        let options = NodeResolverOptions {
            conditions: NodeConditionOptions {
                import_conditions_override: Some(conditions.to_vec()),
                ..Default::default()
            },
            ..Default::default()
        };
        let node = Arc::new(NodeResolver::new(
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
            packages: packages.clone(),
            real_paths,
            supplied: Arc::default(),
        }
    }

    /// The module that `import` loads. Links are followed, so that a file is one module however it
    /// is reached.
    pub fn resolve(&self, specifier: &str, referrer: &Url) -> Result<Url, NodeResolveError> {
        footprint::note_import(specifier, referrer);
        if let Some(url) = host_module(specifier) {
            return Ok(url);
        }
        if let Ok(url) = Url::parse(specifier)
            && url.scheme() != "file"
        {
            return Ok(url);
        }
        let url = if is_path(specifier) {
            let strictly = || self.by_node(specifier, referrer, ResolutionMode::Import);
            let failure = || strictly().err().unwrap_or_else(|| not_found(specifier));
            self.import_path(specifier, referrer).ok_or_else(failure)?
        } else {
            let supplier = self.supplier(specifier, referrer);
            let referrer = supplier.as_ref().unwrap_or(referrer);
            self.by_node(specifier, referrer, ResolutionMode::Import)
                .or_else(|error| self.import_package(specifier, referrer).ok_or(error))?
        };
        Ok(self.real_url(&url).unwrap_or(url))
    }

    /// The real path of the file that `require` finds by its own rules. Where it finds none, a
    /// plugin's `require` falls back on [`Self::resolve`]. For a package's name the loader asks
    /// Deno's `require`, which reads `imports` and `exports` through [`Self::node`] as this does.
    pub fn require(&self, specifier: &str, referrer: &Url) -> Option<PathBuf> {
        let file = match is_path(specifier) {
            true => self.require_path(specifier, referrer.to_file_path().ok()?.parent()?),
            false => file_of(self.by_require_conditions(specifier, referrer)?),
        };
        self.real_paths.of(&file?).ok()
    }

    /// Node's rules for `require` of a path: the file, the file with an extension added, the `main`
    /// of a folder's `package.json`, and the folder's index.
    pub fn require_path(&self, specifier: &str, from: &Path) -> Option<PathBuf> {
        let with_extension = |path: &Path| {
            let mut files = (REQUIRE_EXTENSIONS.iter()).map(|it| path.with_added_extension(it));
            files.find(|file| file.is_file())
        };
        let as_file = |path: &Path| match path.is_file() {
            true => Some(path.to_owned()),
            false => with_extension(path),
        };
        let as_index = |folder: &Path| with_extension(&folder.join("index"));

        let path = absolute(&from.join(specifier));
        footprint::note_required(&path);
        let names_folder = matches!(specifier.rsplit('/').next(), Some("" | "." | ".."));
        if !names_folder && let Some(file) = as_file(&path) {
            return Some(file);
        }
        if !path.is_dir() {
            return None;
        }
        let package = self.packages.load_package_json(&path.join("package.json"));
        let main = match package.ok().flatten().and_then(|it| it.main.clone()) {
            Some(main) => absolute(&path.join(main)),
            None => return as_index(&path),
        };
        let by_main = (main != path).then(|| as_file(&main).or_else(|| as_index(&main)));
        by_main.flatten().or_else(|| as_index(&path))
    }

    /// A referrer from which a supplied package is found, if `referrer` has no copy of its own.
    fn supplier(&self, specifier: &str, referrer: &Url) -> Option<Url> {
        let name = specifier.split('/').next()?;
        let package = self.supplied.iter().find(|it| it.ends_with(name))?;
        let has_own = is_installed(name, &referrer.to_file_path().ok()?);
        let url = Url::from_file_path(package.join("package.json"));
        url.ok().filter(|_| !has_own)
    }

    fn import_path(&self, specifier: &str, referrer: &Url) -> Option<Url> {
        // jiti takes a specifier for a path, where Node takes it for a URL.
        let literal = specifier
            .replace('%', "%25")
            .replace('#', "%23")
            .replace('?', "%3F");
        let differs = literal != specifier && !specifier.starts_with("file:");
        once(specifier)
            .chain(differs.then_some(literal.as_str()))
            .flat_map(|reading| once(reading.to_owned()).chain(other_spellings(reading)))
            .filter_map(|spelling| referrer.join(&spelling).ok())
            // Node refuses an escaped slash.
            .find(|url| !url.path().contains("%2F") && is_file(url))
            .or_else(|| self.by_require_conditions(specifier, referrer))
    }

    fn import_package(&self, specifier: &str, referrer: &Url) -> Option<Url> {
        // The package "x" must not find the package "x.js".
        let name_segments = if specifier.starts_with('@') { 2 } else { 1 };
        let has_subpath = specifier.split('/').count() > name_segments;
        other_spellings(specifier)
            .filter(|_| has_subpath)
            .find_map(|it| self.by_node(&it, referrer, ResolutionMode::Import).ok())
            .or_else(|| self.by_require_conditions(specifier, referrer))
    }

    fn by_require_conditions(&self, specifier: &str, referrer: &Url) -> Option<Url> {
        let found = self.by_node(specifier, referrer, ResolutionMode::Require);
        found.ok().filter(is_file)
    }

    fn by_node(
        &self,
        specifier: &str,
        referrer: &Url,
        mode: ResolutionMode,
    ) -> Result<Url, NodeResolveError> {
        // `node_resolver` panics on a path that is not UTF-8, which an escape such as `%ff` makes.
        let path = referrer.join(specifier).ok().and_then(file_of);
        if path.is_some_and(|path| path.to_str().is_none()) {
            return Err(not_found(specifier));
        }
        self.node
            .resolve(specifier, referrer, mode, NodeResolutionKind::Execution)?
            .into_url()
    }

    fn real_url(&self, url: &Url) -> Option<Url> {
        let path = self.real_paths.of(&file_of(url.clone())?).ok()?;
        let mut real = Url::from_file_path(path).ok()?;
        real.set_query(url.query());
        real.set_fragment(url.fragment());
        Some(real)
    }
}

/// The URL of a built-in `@cline/*` package or of a path inside one, whether or not that exists.
pub fn host_module(specifier: &str) -> Option<Url> {
    let package = specifier.strip_prefix("@cline/")?.split('/').next()?;
    let is_built_in = matches!(package, "agents" | "core" | "llms" | "sdk" | "shared");
    Url::parse(&format!("{HOST_SCHEME}:{specifier}"))
        .ok()
        .filter(|_| is_built_in)
}

/// Whether the specifier names a file or a folder, and not a package.
pub fn is_path(specifier: &str) -> bool {
    let starts = ["./", "../", "/", "file:"];
    matches!(specifier, "." | "..") || starts.iter().any(|start| specifier.starts_with(start))
}

/// The path that a `file:` URL names.
pub fn file_of(url: Url) -> Option<PathBuf> {
    url.to_file_path().ok().filter(|_| url.scheme() == "file")
}

fn is_file(url: &Url) -> bool {
    url.to_file_path().is_ok_and(|path| path.is_file())
}

fn not_found(specifier: &str) -> NodeResolveError {
    let error = ModuleNotFoundError {
        specifier: UrlOrPath::Path(specifier.into()),
        maybe_referrer: None,
        suggested_ext: None,
    };
    FinalizeResolutionError::from(error).into()
}

/// The specifier with `.ts` for `.js`, with an extension added, and as a folder's index.
fn other_spellings(specifier: &str) -> impl Iterator<Item = String> {
    let sources = SOURCE_EXTENSIONS
        .iter()
        .filter_map(|(js, ts)| Some(format!("{}.{ts}", specifier.strip_suffix(*js)?)));
    let extended = IMPORT_EXTENSIONS
        .iter()
        .filter(|_| !specifier.ends_with(['/', '.']))
        .map(move |extension| format!("{specifier}.{extension}"));
    let folder = specifier.trim_end_matches('/');
    let indexes = IMPORT_EXTENSIONS
        .iter()
        .map(move |extension| format!("{folder}/index.{extension}"));
    sources.chain(extended).chain(indexes)
}
