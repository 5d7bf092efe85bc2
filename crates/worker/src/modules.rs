//! The Rust half of the lenient module system, which gives a plugin's own files the semantics of
//! jiti, Cline's loader. `runtime-js/host/modules` is the other half.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use clinch_base::protocol::Reason;
use clinch_base::resolve::Resolver;
use deno_ast::MediaType;
use deno_core::error::JsError;
use deno_core::v8;
use deno_error::JsErrorBox;
use node_resolver::errors::NodeJsErrorCode;
use url::Url;

use super::bytecode::Bytecode;
use super::compile::SyntaxError;
use super::ops::{Modules, Resolved};
use super::sources::Sources;
use super::{compile, inspector, sources, stack_trace, survey};

/// Cline's CLI has these, as it runs on Bun. `runtime-js/host/modules/bun.ts` lists them too.
pub const BUN_MODULES: [&str; 5] = ["bun", "bun:ffi", "bun:jsc", "bun:sqlite", "bun:test"];

/// Whether Bun can import it with nothing installed.
pub fn is_built_into_bun(specifier: &str) -> bool {
    BUN_MODULES.contains(&specifier) || matches!(specifier, "undici" | "ws")
}

pub struct LenientModules {
    pub sources: Sources,
    pub resolver: Resolver,
    /// Deno passes on only the message of a loader's error, so the facts are kept here.
    pub last_unresolved: RefCell<Option<Reason>>,
    bytecode: Bytecode,
    source_maps: RefCell<HashMap<String, String>>,
}

impl LenientModules {
    pub fn new(sources: Sources) -> Self {
        Self {
            resolver: Resolver {
                supplied: sources.supplied.clone(),
                ..Resolver::new(&sources.packages)
            },
            bytecode: Bytecode::new(sources.cache.clone()),
            sources,
            last_unresolved: Default::default(),
            source_maps: Default::default(),
        }
    }

    pub fn source_map(&self, url: &str) -> Option<Vec<u8>> {
        let maps = self.source_maps.borrow();
        maps.get(url).map(|map| map.clone().into_bytes())
    }

    /// Runs `code` as a script, from cached bytecode if there is any, and returns its value.
    fn evaluate<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        url: &Url,
        code: &str,
    ) -> Result<v8::Local<'s, v8::Value>, JsErrorBox> {
        v8::tc_scope!(let scope, scope);
        let script = self.bytecode.script(scope, url, code);
        if let Some(value) = script.and_then(|script| script.run(scope)) {
            return Ok(value);
        }

        // Only V8 detects some syntax errors, such as a name declared twice or a bad regular
        // expression.
        let Some(message) = scope.message() else {
            return Err(JsErrorBox::generic(format!("cannot compile {url}")));
        };
        let error = JsError::from_v8_message(scope, message);
        let place = error.frames.first();
        let place = place.and_then(|frame| frame.line_number.zip(frame.column_number));
        let (line, column) = place.unwrap_or((1, 1));
        let text = &error.exception_message;
        Err(SyntaxError {
            description: text.trim_start_matches("Uncaught SyntaxError: ").to_owned(),
            url: url.clone().into(),
            position: Some((line as usize, column as usize)),
        }
        .into())
    }
}

impl Modules for LenientModules {
    fn resolve(&self, specifier: &str, referrer: &Path) -> Result<Option<Resolved>, JsErrorBox> {
        let referrer = sources::url(referrer).map_err(JsErrorBox::from_err)?;
        let url = match self.resolver.resolve(specifier, &referrer) {
            Ok(url) => url,
            Err(error)
                if error.as_kind().maybe_code() == Some(NodeJsErrorCode::ERR_MODULE_NOT_FOUND) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(JsErrorBox::from_err(error)),
        };
        let path = sources::path(&url).ok();
        let esm = path
            .as_ref()
            .map_or(Ok(true), |path| self.sources.is_declared_esm(path));
        Ok(Some(Resolved {
            url: url.into(),
            path: path.map(|path| path.to_string_lossy().into_owned()),
            esm: esm.map_err(JsErrorBox::from_err)?,
        }))
    }

    fn require_path(&self, specifier: &str, from: &Path) -> Option<PathBuf> {
        self.resolver.require_path(specifier, from)
    }

    fn compile<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        path: &Path,
    ) -> Result<Option<v8::Local<'s, v8::Value>>, JsErrorBox> {
        let media_type = MediaType::from_path(path);
        let is_javascript = sources::is_javascript(path);
        if !(media_type.is_emittable() || is_javascript && self.sources.is_own(path)) {
            return Ok(None);
        }
        let url = sources::url(path).map_err(JsErrorBox::from_err)?;
        let source = self.sources.text(path)?;
        let is_native_esm = is_javascript
            && self
                .sources
                .is_declared_esm(path)
                .map_err(JsErrorBox::from_err)?;
        let kind = if is_native_esm { "module" } else { "lenient" };
        let compile = || compile::lenient(&url, &source, is_native_esm);
        let Some(compiled) = self.sources.cache.derived(kind, &url, &source, compile)? else {
            return Ok(None);
        };
        let source_maps = &self.source_maps;
        source_maps
            .borrow_mut()
            .insert(url.to_string(), compiled.source_map);
        self.evaluate(scope, &url, &compiled.code).map(Some)
    }

    fn compile_commonjs<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        url: &Url,
        text: v8::Local<'s, v8::String>,
    ) -> Option<v8::Local<'s, v8::Function>> {
        if inspector::is_on() && sources::path(url).is_ok_and(|file| inspector::pauses_in(&file)) {
            let source = compile::with_pause(url, text.to_rust_string_lossy(scope));
            let text = v8::String::new(scope, &source)?;
            return self.bytecode.commonjs(scope, url, text);
        }
        self.bytecode.commonjs(scope, url, text)
    }

    fn save_bytecode(&self, scope: &mut v8::PinScope, was_called: bool) {
        self.bytecode.save(scope, was_called);
    }

    fn is_lenient(&self, path: &Path) -> bool {
        self.sources.is_lenient(path)
    }

    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.resolver.real_paths.of(path)
    }

    fn survey(&self, entry: &Path, provided: &[String]) -> serde_json::Value {
        serde_json::json!(survey::survey(
            &self.sources,
            &self.resolver,
            entry,
            provided
        ))
    }

    fn locate(&self, stack: &str) -> serde_json::Value {
        serde_json::json!(stack_trace::locate(stack, &self.sources))
    }

    fn stack_files(&self, error: &JsError) -> Vec<PathBuf> {
        stack_trace::stack_files(error)
    }

    fn last_unresolved(&self) -> serde_json::Value {
        serde_json::json!(*self.last_unresolved.borrow())
    }
}
