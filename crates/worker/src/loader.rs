//! Loads native ES modules: dependencies, threads' scripts and what `node` runs.

use std::borrow::Cow;
use std::error::Error;
use std::fmt;
use std::future::{Future, ready};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use clinch_base::protocol::Reason;
use clinch_base::resolve::{HOST_SCHEME, InNpm, Npm};
use deno_ast::MediaType;
use deno_core::{
    ModuleLoadOptions, ModuleLoadReferrer, ModuleLoadResponse, ModuleLoader, ModuleSource,
    ModuleSourceCode, ModuleType, RequestedModuleType, ResolutionKind, SourceCodeCacheInfo,
};
use deno_error::JsErrorBox;
use deno_media_type::data_url::RawDataUrl;
use deno_resolver::npm::ByonmInNpmPackageChecker;
use node_resolver::DenoIsBuiltInNodeModuleChecker;
use node_resolver::analyze::{CjsModuleExportAnalyzer, NodeCodeTranslator, NodeCodeTranslatorMode};
use sys_traits::impls::RealSys;
use url::Url;

use super::modules::{BUN_MODULES, LenientModules};
use super::sources::Sources;
use super::{cache, host_modules, sources};

type Translator = NodeCodeTranslator<Sources, InNpm, DenoIsBuiltInNodeModuleChecker, Npm, RealSys>;

/// Code that falls back on Node's API knows this failure by its code.
#[derive(Debug, deno_error::JsError)]
#[class(generic)]
#[property("code" = "ERR_MODULE_NOT_FOUND")]
struct BunModuleError(String);

impl fmt::Display for BunModuleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let specifier = &self.0;
        write!(
            f,
            "the module {specifier:?} is Bun's: Cline's CLI has it, but its SDK and clinch do not; use Node's API instead"
        )
    }
}

impl Error for BunModuleError {}

#[derive(Clone)]
pub struct Loader {
    /// Imports from a referrer that is not a file are resolved against this module.
    main: Url,
    modules: Rc<LenientModules>,
    translator: Rc<Translator>,
}

impl Loader {
    pub fn new(main: Url, modules: Rc<LenientModules>) -> Self {
        let LenientModules {
            sources, resolver, ..
        } = &*modules;
        let analyzer = Arc::new(CjsModuleExportAnalyzer::new(
            sources.clone(),
            ByonmInNpmPackageChecker,
            resolver.node.clone(),
            resolver.npm.clone(),
            sources.packages.clone(),
            RealSys,
        ));
        let translator = NodeCodeTranslator::new(analyzer, NodeCodeTranslatorMode::ModuleLoader);
        Self {
            main,
            modules,
            translator: Rc::new(translator),
        }
    }

    /// This must never wait on tokio, because `require` of an ES module blocks the only thread on
    /// it.
    async fn load_module(
        self,
        url: Url,
        requested: RequestedModuleType,
    ) -> Result<ModuleSource, JsErrorBox> {
        let module_type = match requested {
            RequestedModuleType::None if url.path().ends_with(".wasm") => ModuleType::Wasm,
            RequestedModuleType::None => {
                let code = self.es_module(&url).await?;
                let bytecode = self.get_code_cache(&url, &code);
                let code = ModuleSourceCode::String(code.into());
                let module_type = ModuleType::JavaScript;
                return Ok(ModuleSource::new(module_type, code, &url, bytecode));
            }
            RequestedModuleType::Json => ModuleType::Json,
            RequestedModuleType::Text => ModuleType::Text,
            other => {
                let message = format!("cannot import {url} as {other}");
                return Err(JsErrorBox::type_error(message));
            }
        };
        let bytes = sources::read_bytes(&sources::path(&url)?)?;
        let code = ModuleSourceCode::Bytes(bytes.into_boxed_slice().into());
        Ok(ModuleSource::new(module_type, code, &url, None))
    }

    /// Gives the module as ES module source, whatever it is written in.
    async fn es_module(&self, url: &Url) -> Result<String, JsErrorBox> {
        match url.scheme() {
            HOST_SCHEME => return Ok(host_modules::facade(url)),
            "data" => {
                let data = RawDataUrl::parse(url).map_err(JsErrorBox::from_err)?;
                return Ok(String::from_utf8_lossy(&data.into_bytes_and_mime_type().0).into_owned());
            }
            _ => {}
        }
        let sources = &self.modules.sources;
        let path = sources::path(url)?;
        if MediaType::from_path(&path) == MediaType::Json {
            let text = serde_json::Value::from(sources.text(&path)?);
            return Ok(format!("export default JSON.parse({text});"));
        }
        let is_esm = sources.is_declared_esm(&path);
        if is_esm.map_err(JsErrorBox::from_err)? {
            return sources.javascript(url);
        }
        // ES module syntax comes back unchanged; CommonJS becomes a facade over `require`.
        let translated = self.translator.translate_cjs_to_esm(url, None).await;
        Ok(translated.map_err(JsErrorBox::from_err)?.into_owned())
    }
}

impl ModuleLoader for Loader {
    fn resolve(
        &self,
        specifier: &str,
        referrer: &str,
        kind: ResolutionKind,
    ) -> Result<Url, JsErrorBox> {
        // What `node -e` runs has a name, but no file.
        if kind == ResolutionKind::MainModule && specifier == self.main.as_str() {
            return Ok(self.main.clone());
        }
        if BUN_MODULES.contains(&specifier) {
            self.modules.last_unresolved.replace(Some(Reason::BunApi));
            return Err(JsErrorBox::from_err(BunModuleError(specifier.to_owned())));
        }
        let referrer = Url::parse(referrer).ok();
        let referrer = referrer.as_ref().filter(|url| url.scheme() == "file");
        let referrer = referrer.unwrap_or(&self.main);
        let resolved = self.modules.resolver.resolve(specifier, referrer);
        if resolved.is_err() {
            self.modules
                .last_unresolved
                .replace(Some(Reason::UnresolvedImport {
                    specifier: specifier.to_owned(),
                    importer: referrer.to_file_path().ok(),
                }));
        }
        resolved.map_err(JsErrorBox::from_err)
    }

    /// As in Node, a path need not exist: this is how a module finds its data files.
    fn import_meta_resolve(&self, specifier: &str, referrer: &str) -> Result<Url, JsErrorBox> {
        if ["./", "../", "/"].iter().any(|p| specifier.starts_with(p)) {
            return deno_core::resolve_import(specifier, referrer).map_err(JsErrorBox::from_err);
        }
        self.resolve(specifier, referrer, ResolutionKind::DynamicImport)
    }

    fn load(
        &self,
        url: &Url,
        _referrer: Option<&ModuleLoadReferrer>,
        options: ModuleLoadOptions,
    ) -> ModuleLoadResponse {
        let requested = options.requested_module_type;
        ModuleLoadResponse::Async(Box::pin(self.clone().load_module(url.clone(), requested)))
    }

    /// Deno also asks this for the lazily loaded `node:*` sources. An answer with no data has it
    /// make some.
    fn get_code_cache(&self, url: &Url, source: &str) -> Option<SourceCodeCacheInfo> {
        let cache = &self.modules.sources.cache;
        cache.is_enabled().then(|| {
            let hash = cache::hash(source);
            let data = cache.get("esm", url, hash).map(Cow::Owned);
            SourceCodeCacheInfo { hash, data }
        })
    }

    fn code_cache_ready(
        &self,
        url: Url,
        hash: u64,
        data: &[u8],
    ) -> Pin<Box<dyn Future<Output = ()>>> {
        self.modules.sources.cache.put("esm", &url, hash, data);
        Box::pin(ready(()))
    }

    fn get_source_map(&self, url: &str) -> Option<Cow<'_, [u8]>> {
        self.modules.source_map(url).map(Cow::Owned)
    }
}
