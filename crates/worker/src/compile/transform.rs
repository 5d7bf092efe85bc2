//! Turns TypeScript and JSX into JavaScript.
//!
//! `deno_ast` has a function for this, but it has swc rename every name, which takes time that grows
//! with the square of how often a name is declared. Here only the names that can clash are renamed.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use deno_ast::swc::ast::{
    Id, Ident, Program, TsEnumDecl, TsModuleDecl, TsModuleName, TsNamespaceDecl,
};
use deno_ast::swc::atoms::Atom;
use deno_ast::swc::common::errors::{DiagnosticBuilder, Emitter, HANDLER, Handler};
use deno_ast::swc::ecma_visit::{Visit, VisitMut, VisitMutWith, VisitWith};
use deno_ast::swc::transforms::helpers::{HELPERS, Helpers, inject_helpers};
use deno_ast::swc::transforms::proposal::decorators;
use deno_ast::swc::transforms::{fixer, hygiene, react, resolver, typescript};
use deno_ast::{FoldProgramError, ParsedSource, SourceMap};

use super::SyntaxError;

/// No name in a source has this character.
const SEPARATOR: char = ' ';

pub fn transform(parsed: &ParsedSource, files: &SourceMap) -> Result<Program, SyntaxError> {
    check_syntax(parsed, files)?;
    let (mut program, errors) = ((*parsed.program()).clone(), Errors::default());
    let handler = Handler::with_emitter(true, false, Box::new(errors.clone()));
    HANDLER.set(&handler, || {
        HELPERS.set(&Helpers::new(false), || lower(&mut program, parsed, files));
    });
    let first = errors.0.lock().unwrap().drain(..).next();
    first.map_or(Ok(program), |message| Err(unplaced(parsed, message)))
}

/// The parser recovers from errors. `deno_ast` knows which of those are fatal.
fn check_syntax(parsed: &ParsedSource, files: &SourceMap) -> Result<(), SyntaxError> {
    if parsed.diagnostics().is_empty() {
        return Ok(());
    }
    let outcome = deno_ast::fold_program(
        Program::Module(Default::default()),
        &Default::default(),
        files,
        &Default::default(),
        parsed.globals().marks(),
        Box::new(parsed.diagnostics().iter()),
    );
    outcome.map(drop).map_err(|error| match error {
        FoldProgramError::ParseDiagnostics(errors) => SyntaxError::from(&errors.0[0]),
        error => unplaced(parsed, error.to_string()),
    })
}

fn unplaced(parsed: &ParsedSource, description: String) -> SyntaxError {
    SyntaxError {
        description,
        url: parsed.specifier().clone().into(),
        position: None,
    }
}

fn lower(program: &mut Program, parsed: &ParsedSource, files: &SourceMap) {
    let (marks, comments) = (
        parsed.globals().marks(),
        parsed.comments().as_single_threaded(),
    );
    let (unresolved, top, files) = (marks.unresolved, marks.top_level, files.inner());
    program.mutate(resolver(unresolved, top, true));
    let before = Names::of(program);

    program.mutate(decorators::decorators(decorators::Config {
        legacy: true,
        emit_metadata: true,
        use_define_for_class_fields: true,
    }));
    program.mutate(inject_helpers(top));
    let config = typescript::Config {
        // In JavaScript an unused import is not a type: it runs.
        verbatim_module_syntax: !parsed.media_type().is_typed(),
        no_empty_export: true,
        import_export_assign_config: typescript::TsImportExportAssignConfig::Preserve,
        ts_enum_is_mutable: true,
        ..Default::default()
    };
    if parsed.media_type().is_jsx() {
        let tsx = typescript::TsxConfig::default();
        program.mutate(typescript::tsx(
            files.clone(),
            config,
            tsx,
            &comments,
            unresolved,
            top,
        ));
        let options = react::Options {
            throw_if_namespace: Some(false),
            ..Default::default()
        };
        program.mutate(react::react(
            files.clone(),
            Some(&comments),
            options,
            top,
            unresolved,
        ));
    } else {
        program.mutate(typescript::typescript(config, unresolved, top));
    }
    program.mutate(fixer(Some(&comments)));

    let added = Names::of(program)
        .ids
        .into_iter()
        .filter(|id| !before.ids.contains(id));
    let contested: HashSet<_> = added
        .map(|(name, _)| name)
        .chain(before.containers)
        .collect();
    if !contested.is_empty() {
        rename(program, &contested);
    }
}

/// Gives distinct names to the variables that have one of the `contested` names and could be taken
/// for each other. Meanwhile each other variable has a name of its own, which costs swc nothing.
fn rename(program: &mut Program, contested: &HashSet<Atom>) {
    // swc renames by adding a number, and must see whether that name is taken.
    let stem = |name: &Atom| Atom::from(name.trim_end_matches(|it: char| it.is_ascii_digit()));
    let stems: HashSet<_> = contested.iter().map(stem).collect();
    program.visit_mut_with(&mut EachName(|name: &mut Ident| {
        if !stems.contains(&stem(&name.sym)) {
            name.sym = format!("{}{SEPARATOR}{}", name.sym, name.ctxt.as_u32()).into();
        }
    }));
    program.mutate(hygiene());
    program.visit_mut_with(&mut EachName(|name: &mut Ident| {
        if let Some((own, _)) = name.sym.split_once(SEPARATOR) {
            name.sym = own.into();
        }
    }));
}

#[derive(Default)]
struct Names {
    ids: HashSet<Id>,
    /// The names of enums and namespaces. Their members come to be reached through them.
    containers: HashSet<Atom>,
}

impl Names {
    fn of(program: &Program) -> Self {
        let mut names = Self::default();
        program.visit_with(&mut names);
        names
    }
}

impl Visit for Names {
    fn visit_ident(&mut self, name: &Ident) {
        self.ids.insert(name.to_id());
    }

    fn visit_ts_enum_decl(&mut self, declaration: &TsEnumDecl) {
        self.containers.insert(declaration.id.sym.clone());
        declaration.visit_children_with(self);
    }

    fn visit_ts_module_decl(&mut self, declaration: &TsModuleDecl) {
        if let TsModuleName::Ident(name) = &declaration.id {
            self.containers.insert(name.sym.clone());
        }
        declaration.visit_children_with(self);
    }

    fn visit_ts_namespace_decl(&mut self, declaration: &TsNamespaceDecl) {
        self.containers.insert(declaration.id.sym.clone());
        declaration.visit_children_with(self);
    }
}

struct EachName<F>(F);

impl<F: FnMut(&mut Ident)> VisitMut for EachName<F> {
    fn visit_mut_ident(&mut self, name: &mut Ident) {
        (self.0)(name);
    }
}

#[derive(Clone, Default)]
struct Errors(Arc<Mutex<Vec<String>>>);

impl Emitter for Errors {
    fn emit(&mut self, diagnostic: &mut DiagnosticBuilder<'_>) {
        if diagnostic.is_error() {
            self.0.lock().unwrap().push(diagnostic.message());
        }
    }
}
