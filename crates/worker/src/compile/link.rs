//! Rewrites a module's imports and exports into the body of a generator function.
//!
//! ```js
//! import a, { b } from "x";        __clinch.export({ "c": () => c });
//! export const c = a(b);      =>   const __clinch0 = yield __clinch.resolve("x");
//!                                  const c = (0, __clinch0.default)(__clinch0.b);
//! ```
//!
//! Yielding each import lets one body serve both `require`, which must not wait, and `import`,
//! which may have to.

use std::collections::HashMap;

use deno_ast::swc::ast::*;
use deno_ast::swc::atoms::Atom;
use deno_ast::swc::common::{DUMMY_SP, Mark, Span, Spanned, SyntaxContext};
use deno_ast::swc::ecma_visit::{VisitMut, VisitMutWith};
use deno_ast::swc::transforms::{fixer, resolver};
use deno_ast::swc::utils::{ExprFactory, find_pat_ids};

use super::context::{CONTEXT, context_member};
use super::references::{Imported, References};
use super::scan::{Needs, scan};

/// With `hide_commonjs`, `typeof module` and `typeof exports` are "undefined", as they are in
/// Node, so that the UMD wrappers in a bundle take the branch that they were tested on.
pub fn link(mut module: Module, hide_commonjs: bool, pauses: bool) -> (Script, Needs) {
    let unresolved = resolve_names(&mut module);
    let mut linker = Linker {
        unresolved,
        ..Default::default()
    };
    for item in module.body {
        match item {
            ModuleItem::Stmt(statement) => linker.body.push(statement),
            ModuleItem::ModuleDecl(declaration) => linker.declare(declaration),
        }
    }

    // Exports come first, so that a module in a cycle finds the hoisted functions.
    let getters = ObjectLit {
        span: DUMMY_SP,
        props: linker.exports,
    };
    let mut body = vec![context_call("export", DUMMY_SP, getters.into()).into_stmt()];
    body.extend(linker.requests);
    if pauses {
        let span = linker
            .body
            .iter()
            .map(Spanned::span)
            .find(|span| !span.is_dummy());
        body.push(
            DebuggerStmt {
                span: span.unwrap_or(module.span),
            }
            .into(),
        );
    }
    body.extend(linker.body);
    let mut script = Script {
        span: module.span,
        body,
        shebang: None,
    };
    script.visit_mut_with(&mut References {
        imports: linker.imports,
        unresolved,
        hide_commonjs,
    });
    script.visit_mut_with(&mut fixer(None));
    let needs = scan(&script, unresolved);
    (script, needs)
}

/// Ties each name to its scope, and returns the context of those that are declared nowhere.
pub fn resolve_names(module: &mut Module) -> SyntaxContext {
    let unresolved = Mark::new();
    module.visit_mut_with(&mut ForgetScopes);
    module.visit_mut_with(&mut resolver(unresolved, Mark::new(), false));
    SyntaxContext::empty().apply_mark(unresolved)
}

#[derive(Default)]
struct Linker {
    unresolved: SyntaxContext,
    imports: HashMap<Id, Imported>,
    /// A getter for each export.
    exports: Vec<PropOrSpread>,
    /// The statements that load other modules, which run before the body.
    requests: Vec<Stmt>,
    body: Vec<Stmt>,
}

impl Linker {
    fn declare(&mut self, declaration: ModuleDecl) {
        match declaration {
            ModuleDecl::Import(import) => self.import(import),
            ModuleDecl::ExportNamed(export) => self.export_list(export),
            ModuleDecl::ExportDecl(export) => self.export_declaration(export.decl),
            ModuleDecl::ExportDefaultDecl(export) => self.export_default(export.decl),
            ModuleDecl::ExportDefaultExpr(export) => self.export_default_value(*export.expr),
            ModuleDecl::ExportAll(export) => {
                let module = self.request(*export.src, export.with);
                let call = context_call("exportAll", export.span, module.into());
                self.requests.push(call.into_stmt());
            }
            ModuleDecl::TsImportEquals(import) => {
                if let TsModuleRef::TsExternalModuleRef(reference) = import.module_ref {
                    let require = self.global("require");
                    let value = require.as_call(import.span, vec![reference.expr.as_arg()]);
                    let declaration = constant(import.id, value);
                    if import.is_export {
                        self.export_declaration(declaration);
                    } else {
                        self.body.push(declaration.into());
                    }
                }
            }
            ModuleDecl::TsExportAssignment(export) => {
                let target = self.global("module").make_member("exports".into());
                let assignment = export.expr.make_assign_to(AssignOp::Assign, target.into());
                self.body.push(assignment.into_stmt());
            }
            ModuleDecl::TsNamespaceExport(_) => {}
        }
    }

    fn global(&self, name: &str) -> Ident {
        Ident::new(name.into(), DUMMY_SP, self.unresolved)
    }

    /// Loads a module, and returns the variable that then holds its namespace.
    fn request(&mut self, specifier: Str, attributes: Option<Box<ObjectLit>>) -> Ident {
        let variable = generated(&self.requests.len().to_string());
        let mut call = context_call("resolve", specifier.span, specifier.into());
        call.args
            .extend(attributes.map(|attributes| (*attributes).as_arg()));
        let namespace = YieldExpr {
            span: DUMMY_SP,
            arg: Some(call.into()),
            delegate: false,
        };
        self.requests
            .push(constant(variable.clone(), namespace.into()).into());
        variable
    }

    fn import(&mut self, import: ImportDecl) {
        let module = self.request(*import.src, import.with);
        for specifier in import.specifiers {
            let (local, name) = match specifier {
                ImportSpecifier::Namespace(all) => (all.local, None),
                ImportSpecifier::Default(default) => (default.local, Some("default".into())),
                ImportSpecifier::Named(named) => {
                    let name = named.imported.as_ref().map(export_name);
                    let name = name.unwrap_or_else(|| named.local.sym.clone());
                    (named.local, Some(name))
                }
            };
            let module = module.clone();
            self.imports
                .insert(local.to_id(), Imported { module, name });
        }
    }

    fn export(&mut self, name: Atom, value: impl Into<Box<Expr>> + Clone) {
        // The key is computed, so that an export named `__proto__` is a property like any other.
        let key = PropName::Computed(ComputedPropName {
            span: DUMMY_SP,
            expr: name.into(),
        });
        let value = value.into_lazy_arrow(Vec::new()).into();
        self.exports
            .push(Prop::KeyValue(KeyValueProp { key, value }).into());
    }

    fn export_list(&mut self, export: NamedExport) {
        let module = export.src.map(|source| self.request(*source, export.with));
        for specifier in export.specifiers {
            let (exported, original) = match specifier {
                ExportSpecifier::Namespace(all) => (export_name(&all.name), None),
                ExportSpecifier::Default(default) => {
                    let original = Ident::from("default");
                    (default.exported.sym, Some(original.into()))
                }
                ExportSpecifier::Named(named) => {
                    let exported = named.exported.as_ref().unwrap_or(&named.orig);
                    (export_name(exported), Some(named.orig))
                }
            };
            match (module.clone(), original) {
                (Some(module), original) => {
                    let name = original.as_ref().map(export_name);
                    self.export(exported, Imported { module, name }.read(DUMMY_SP));
                }
                (None, Some(ModuleExportName::Ident(local))) => self.export(exported, local),
                (None, _) => {}
            }
        }
    }

    fn export_declaration(&mut self, declaration: Decl) {
        let bindings: Vec<Ident> = match &declaration {
            Decl::Class(class) => vec![class.ident.clone()],
            Decl::Fn(function) => vec![function.ident.clone()],
            Decl::Var(variables) => (variables.decls.iter())
                .flat_map(|variable| find_pat_ids(&variable.name))
                .collect(),
            _ => Vec::new(),
        };
        for binding in bindings {
            self.export(binding.sym.clone(), binding);
        }
        self.body.push(declaration.into());
    }

    fn export_default(&mut self, declaration: DefaultDecl) {
        let name = |ident: Option<Ident>| ident.unwrap_or_else(|| generated("_default"));
        let (ident, declaration): (_, Decl) = match declaration {
            DefaultDecl::Class(ClassExpr { ident, class }) => {
                let ident = name(ident);
                (
                    ident.clone(),
                    ClassDecl {
                        ident,
                        declare: false,
                        class,
                    }
                    .into(),
                )
            }
            DefaultDecl::Fn(FnExpr { ident, function }) => {
                let ident = name(ident);
                (
                    ident.clone(),
                    FnDecl {
                        ident,
                        declare: false,
                        function,
                    }
                    .into(),
                )
            }
            DefaultDecl::TsInterfaceDecl(_) => return,
        };
        self.export("default".into(), ident);
        self.body.push(declaration.into());
    }

    fn export_default_value(&mut self, value: Expr) {
        let variable = generated("_default");
        self.export("default".into(), variable.clone());
        let span = value.span();
        let mut declaration = value.into_var_decl(VarDeclKind::Const, variable.into());
        declaration.span = span;
        self.body.push(declaration.into());
    }
}

fn context_call(method: &str, span: Span, argument: Expr) -> CallExpr {
    CallExpr {
        span,
        callee: context_member(method, span).as_callee(),
        args: vec![argument.as_arg()],
        ..Default::default()
    }
}

fn generated(suffix: &str) -> Ident {
    Ident::new_no_ctxt(format!("{CONTEXT}{suffix}").into(), DUMMY_SP)
}

fn constant(name: Ident, value: Expr) -> Decl {
    value.into_var_decl(VarDeclKind::Const, name.into()).into()
}

fn export_name(name: &ModuleExportName) -> Atom {
    name.atom().into_owned()
}

/// Clears the scope of every name, since swc's resolver skips names that an earlier run has marked.
struct ForgetScopes;

impl VisitMut for ForgetScopes {
    fn visit_mut_syntax_context(&mut self, context: &mut SyntaxContext) {
        *context = SyntaxContext::empty();
    }
}
