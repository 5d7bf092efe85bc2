//! Compiles source with swc: to the lenient module format, or just to strip its types.

mod context;
mod link;
mod references;
mod scan;
mod syntax_error;
mod transform;

use base64::prelude::{BASE64_STANDARD, Engine};
use deno_ast::swc::ast::{Expr, Lit, Module, ModuleItem, Program, Stmt};
use deno_ast::swc::common::SyntaxContext;
use deno_ast::{
    EmitOptions, MediaType, ModuleItemRef, ParseParams, ParsedSource, ProgramRef, SourceMap,
    SourceMapOption, SourceRangedForSpanned,
};
use deno_error::JsErrorBox;
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::syntax_error::SyntaxError;
use super::inspector;

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    /// A script whose value is a `CompiledModule` (see `runtime-js/host/native.d.ts`).
    pub code: String,
    pub source_map: String,
}

/// Compiles a module so that it has jiti's semantics: imports are read when they are used, and
/// CommonJS's variables are in scope. `None` for plain CommonJS, which needs no help.
///
/// `is_native_esm` marks JavaScript that Node itself would run as an ES module.
pub fn lenient(
    url: &Url,
    source: &str,
    is_native_esm: bool,
) -> Result<Option<Compiled>, JsErrorBox> {
    let parsed = parse(url, source)?;
    let is_script = is_script(&parsed);
    if is_script && !is_native_esm && !parsed.media_type().is_emittable() {
        return Ok(None);
    }
    let files = SourceMap::single(url.clone(), source.to_owned());
    let pauses = inspector::is_on()
        && url
            .to_file_path()
            .is_ok_and(|file| inspector::pauses_in(&file));
    let (script, needs) = parsed.globals().with(|_| {
        let module = to_javascript(&parsed, &files)?;
        Ok::<_, JsErrorBox>(link::link(module, is_native_esm && !is_script, pauses))
    })?;
    let emitted = emit(
        ProgramRef::Script(&script),
        &parsed,
        &files,
        SourceMapOption::Separate,
    )?;

    // The header shares its line with a statement that `link` made, so no mapping moves.
    let mut code = format!(
        "({{ url: {url}, esm: {esm}, awaits: {awaits}, usesCommonJs: {commonjs}, \
         instantiate: (exports, require, module, __filename, __dirname, {context}) => \
         {keyword} function* () {{ \"use strict\"; {body}\n}} }})",
        url = serde_json::Value::from(url.as_str()),
        esm = !is_script,
        awaits = needs.awaits,
        commonjs = needs.uses_commonjs,
        context = context::CONTEXT,
        keyword = if needs.awaits { "async" } else { "" },
        body = emitted.text,
    );
    let source_map = emitted.source_map.unwrap_or_default();
    if inspector::is_on() {
        code += "\n//# sourceMappingURL=data:application/json;base64,";
        BASE64_STANDARD.encode_string(&source_map, &mut code);
    }
    Ok(Some(Compiled { code, source_map }))
}

/// Strips types and leaves imports and exports as they are.
pub fn strip_types(url: &Url, source: &str) -> Result<String, JsErrorBox> {
    let parsed = parse(url, source)?;
    let files = SourceMap::single(url.clone(), source.to_owned());
    let module = parsed.globals().with(|_| to_javascript(&parsed, &files))?;
    let emitted = emit(
        ProgramRef::Module(&module),
        &parsed,
        &files,
        SourceMapOption::Inline,
    )?;
    Ok(emitted.text)
}

pub fn exports(parsed: &ParsedSource, is_script: bool) -> deno_ast::ModuleExportsAndReExports {
    match is_script {
        true => parsed.analyze_cjs(),
        false => parsed.analyze_es_runtime_exports(),
    }
}

/// Inserts `debugger;` before the first statement of CommonJS, but after directives such as `"use
/// strict"`, which count only at the start. What does not parse is left for V8 to report.
pub fn with_pause(url: &Url, mut source: String) -> String {
    let Ok(parsed) = parse(url, &source) else {
        return source;
    };
    let is_directive = |item: &ModuleItemRef| match item {
        ModuleItemRef::Stmt(Stmt::Expr(it)) => matches!(*it.expr, Expr::Lit(Lit::Str(_))),
        _ => false,
    };
    if let Some(first) = parsed.program_ref().body().find(|item| !is_directive(item)) {
        source.insert_str(
            first.start().as_byte_index(parsed.range().start),
            "debugger; ",
        );
    }
    source
}

/// Whether the source has no `import` or `export` statement, apart from TypeScript's forms of
/// CommonJS.
pub fn is_script(parsed: &ParsedSource) -> bool {
    let ProgramRef::Module(module) = parsed.program_ref() else {
        return true;
    };
    let mut declarations = module.body.iter().filter_map(ModuleItem::as_module_decl);
    parsed.compute_is_script()
        && !declarations.any(|item| {
            item.is_export_default_expr()
                || item.is_export_default_decl()
                || item.is_export_decl()
                || item.is_export_named()
        })
}

/// Gives `read` the module without its types, and the context of the names that it does not declare.
pub fn analyse<T>(
    parsed: &ParsedSource,
    read: impl FnOnce(&Module, SyntaxContext) -> T,
) -> Result<T, SyntaxError> {
    let files = SourceMap::single(parsed.specifier().clone(), parsed.text().to_string());
    parsed.globals().with(|_| {
        let mut module = to_javascript(parsed, &files)?;
        let unresolved = link::resolve_names(&mut module);
        Ok(read(&module, unresolved))
    })
}

pub fn parse(url: &Url, source: &str) -> Result<ParsedSource, SyntaxError> {
    let media_type = match MediaType::from_specifier(url) {
        MediaType::Unknown => MediaType::JavaScript,
        known => known,
    };
    let params = ParseParams {
        specifier: url.clone(),
        text: source.into(),
        media_type,
        capture_tokens: false,
        scope_analysis: false,
        maybe_syntax: None,
    };
    deno_ast::parse_program(params).map_err(|diagnostic| SyntaxError::from(&diagnostic))
}

fn to_javascript(parsed: &ParsedSource, files: &SourceMap) -> Result<Module, SyntaxError> {
    Ok(match transform::transform(parsed, files)? {
        Program::Module(module) => module,
        Program::Script(script) => Module {
            span: script.span,
            body: script.body.into_iter().map(ModuleItem::Stmt).collect(),
            shebang: None,
        },
    })
}

fn emit(
    program: ProgramRef,
    parsed: &ParsedSource,
    files: &SourceMap,
    source_map: SourceMapOption,
) -> Result<deno_ast::EmittedSourceText, JsErrorBox> {
    let options = EmitOptions {
        source_map,
        inline_sources: inspector::is_on(),
        remove_comments: true,
        ..Default::default()
    };
    let comments = parsed.comments().as_single_threaded();
    deno_ast::emit(program, &comments, files, &options).map_err(JsErrorBox::from_err)
}
