//! Compiles scripts and CommonJS files through the cache.
//!
//! V8 compiles a function when it is first called, so bytecode that is taken at once holds almost
//! nothing. What missed the cache is therefore kept, and saved when the plugin has finished. A session
//! that only loaded the plugin, as an install does, leaves bytecode that the first call's replaces.

use std::cell::RefCell;

use deno_core::v8::script_compiler::{self, CompileOptions, NoCacheReason, Source};
use deno_core::v8::{self, Local, PinScope};
use url::Url;

use super::cache;
use super::cache::Cache;

const COMMONJS_PARAMETERS: [&str; 5] = ["exports", "require", "module", "__filename", "__dirname"];

pub struct Bytecode {
    cache: Cache,
    unsaved: RefCell<Vec<(Key, Code)>>,
}

struct Key {
    kind: &'static str,
    url: Url,
    source_hash: u64,
    /// Whether the cache already has bytecode for it, from a session that made no call.
    is_cached: bool,
}

enum Code {
    Script(v8::Global<v8::UnboundScript>),
    Function(v8::Global<v8::Function>),
}

impl Bytecode {
    pub fn new(cache: Cache) -> Self {
        Self {
            cache,
            unsaved: RefCell::default(),
        }
    }

    /// Compiles a script. If it gives `None`, an exception is pending in the scope.
    pub fn script<'s>(
        &self,
        scope: &mut PinScope<'s, '_>,
        url: &Url,
        code: &str,
    ) -> Option<Local<'s, v8::Script>> {
        let text = v8::String::new(scope, code)?;
        self.compile(
            scope,
            ("script", url, cache::hash(code)),
            text,
            |scope, source, options| {
                let script =
                    script_compiler::compile(scope, source, options, NoCacheReason::NoReason)?;
                Some((
                    script,
                    Code::Script(v8::Global::new(scope, script.get_unbound_script(scope))),
                ))
            },
        )
    }

    /// Compiles the function that `require` calls. If it gives `None`, an exception is pending.
    pub fn commonjs<'s>(
        &self,
        scope: &mut PinScope<'s, '_>,
        url: &Url,
        text: Local<'s, v8::String>,
    ) -> Option<Local<'s, v8::Function>> {
        let source_hash = match v8::ValueView::new(scope, text).data() {
            v8::ValueViewData::OneByte(bytes) => cache::hash(bytes),
            v8::ValueViewData::TwoByte(units) => !cache::hash(
                units
                    .iter()
                    .flat_map(|code| code.to_le_bytes())
                    .collect::<Vec<_>>(),
            ),
        };
        let parameters = COMMONJS_PARAMETERS
            .iter()
            .map(|name| v8::String::new(scope, name))
            .collect::<Option<Vec<_>>>()?;
        self.compile(
            scope,
            ("cjs", url, source_hash),
            text,
            |scope, source, options| {
                let function = script_compiler::compile_function(
                    scope,
                    source,
                    &parameters,
                    &[],
                    options,
                    NoCacheReason::NoReason,
                )?;
                Some((function, Code::Function(v8::Global::new(scope, function))))
            },
        )
    }

    /// Writes the unsaved bytecode. Each cache entry ends with a byte that records `was_called`.
    pub fn save(&self, scope: &mut PinScope, was_called: bool) {
        let unsaved = self.unsaved.take().into_iter();
        for (key, code) in unsaved.filter(|(key, _)| was_called || !key.is_cached) {
            let data = match code {
                Code::Script(script) => Local::new(scope, script).create_code_cache(),
                Code::Function(function) => Local::new(scope, function).create_code_cache(),
            };
            if let Some(data) = data {
                let entry = [&data[..], &[was_called.into()]].concat();
                self.cache.put(key.kind, &key.url, key.source_hash, &entry);
            }
        }
    }

    fn compile<'s, 'i, T>(
        &self,
        scope: &mut PinScope<'s, 'i>,
        (kind, url, source_hash): (&'static str, &Url, u64),
        text: Local<'s, v8::String>,
        compile: impl FnOnce(&mut PinScope<'s, 'i>, &mut Source, CompileOptions) -> Option<(T, Code)>,
    ) -> Option<T> {
        let name = v8::String::new(scope, url.as_str())?.into();
        let origin =
            v8::ScriptOrigin::new(scope, name, 0, 0, false, 0, None, false, false, false, None);
        let mut cached = self.cache.get(kind, url, source_hash);
        let was_called = cached.as_mut().and_then(Vec::pop) == Some(1);
        let (mut source, options) = match &cached {
            Some(data) => (
                Source::new_with_cached_data(text, Some(&origin), v8::CachedData::new(data)),
                CompileOptions::ConsumeCodeCache,
            ),
            None => (
                Source::new(text, Some(&origin)),
                CompileOptions::NoCompileOptions,
            ),
        };
        let (compiled, code) = compile(scope, &mut source, options)?;
        let is_cached = source
            .get_cached_data()
            .is_some_and(|data| !data.rejected());
        if self.cache.is_enabled() && !(is_cached && was_called) {
            self.unsaved.borrow_mut().push((
                Key {
                    kind,
                    url: url.clone(),
                    source_hash,
                    is_cached,
                },
                code,
            ));
        }
        Some(compiled)
    }
}
