//! Finds what a module imports, what it does with that, and whether it is sure to do so at load.

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned, SyntaxContext};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::literals::{has_property, key_of, name_of, text_of};
use super::scope::Scope;
use super::sites::{Arguments, ImportKind, Reference, Site, SiteKind, Timing, Usage};

pub fn of(module: &Module, unresolved: SyntaxContext) -> Vec<Site> {
    let mut finder = Finder {
        scope: Scope::new(unresolved),
        sites: Vec::new(),
        globals: Vec::new(),
        tested: Vec::new(),
        when: Timing::Import,
        is_caught: false,
        has_returned: false,
    };
    // Imports are hoisted.
    let imports = module
        .body
        .iter()
        .filter_map(|item| item.as_module_decl()?.as_import());
    imports.for_each(|import| finder.import(import));
    module.visit_with(&mut finder);
    let Finder {
        mut sites,
        globals,
        tested,
        ..
    } = finder;
    sites.extend(
        globals
            .into_iter()
            .filter(|(name, _)| !tested.contains(name))
            .map(|(_, site)| site),
    );
    sites
}

struct Finder {
    scope: Scope,
    sites: Vec<Site>,
    /// Uses of globals that Cline may lack. They do not count if the file has `tested` for them.
    globals: Vec<(&'static str, Site)>,
    tested: Vec<&'static str>,
    when: Timing,
    is_caught: bool,
    /// Whether a `return` may already have left the current function.
    has_returned: bool,
}

const GLOBALS: [&str; 5] = ["require", "__dirname", "__filename", "Deno", "self"];

impl Finder {
    fn site(&self, span: Span, kind: SiteKind) -> Site {
        let when = if self.has_returned {
            Timing::Perhaps
        } else {
            self.when
        };
        Site {
            span,
            when,
            is_caught: self.is_caught,
            kind,
        }
    }

    fn note(&mut self, span: Span, kind: SiteKind) {
        self.sites.push(self.site(span, kind));
    }

    fn import(&mut self, import: &ImportDecl) {
        let specifier = self.request(&import.src, import.with.as_deref());
        self.scope.bind_import(import, &specifier);
    }

    fn request(&mut self, source: &Str, attributes: Option<&ObjectLit>) -> String {
        let specifier = source.value.to_string_lossy().into_owned();
        let mut values = attributes
            .iter()
            .flat_map(|object| &object.props)
            .filter_map(|item| item.as_prop()?.as_key_value());
        let kind = values
            .find(|item| key_of(&item.key) == Some("type"))
            .and_then(|item| text_of(&item.value));
        let how = ImportKind::Static {
            kind: kind.map(str::to_owned),
        };
        self.note(
            source.span,
            SiteKind::Import {
                specifier: specifier.clone(),
                how,
            },
        );
        specifier
    }

    fn global(&self, expr: &Expr) -> Option<&'static str> {
        GLOBALS
            .into_iter()
            .find(|name| self.scope.is_global(expr, name))
    }

    fn use_as(&mut self, expr: &Expr, usage: Usage) {
        if let Some(name) = self.global(expr).filter(|_| !self.is_caught) {
            let kind = match name {
                "Deno" | "self" => SiteKind::Fault(Finding::new(
                    Code::AbsentInCline,
                    format!("there is no global `{name}` under Node"),
                    "use `globalThis`, and Node's own modules",
                )),
                _ => SiteKind::CommonJsGlobal(name.to_owned()),
            };
            self.globals.push((name, self.site(expr.span(), kind)));
        }
        let Some(reference) = self.scope.reference(expr) else {
            return expr.visit_children_with(self);
        };
        self.note(expr.span(), SiteKind::Use(reference, usage));
        // The chain of properties may start with a call of `require`.
        let mut base = expr.unwrap_parens();
        while let Expr::Member(member) = base {
            base = member.obj.unwrap_parens();
        }
        if let Expr::Call(call) = base {
            call.visit_with(self);
        }
    }

    fn perhaps(&mut self, visit: impl FnOnce(&mut Self)) {
        let before = std::mem::replace(&mut self.when, Timing::Perhaps);
        visit(self);
        self.when = before;
    }

    fn caught(&mut self, visit: impl FnOnce(&mut Self)) {
        let before = std::mem::replace(&mut self.is_caught, true);
        self.perhaps(visit);
        self.is_caught = before;
    }

    fn function(&mut self, when: Timing, visit: impl FnOnce(&mut Self)) {
        let before = (self.when, self.has_returned);
        (self.when, self.has_returned) = (when, false);
        visit(self);
        (self.when, self.has_returned) = before;
    }
}

/// Visits the kinds of node whose contents may or may not run.
macro_rules! conditional {
    ($($method:ident: $node:ty),*) => {
        $(fn $method(&mut self, node: &$node) {
            self.perhaps(|this| node.visit_children_with(this));
        })*
    };
}

impl Visit for Finder {
    conditional!(
        visit_if_stmt: IfStmt, visit_switch_stmt: SwitchStmt, visit_cond_expr: CondExpr,
        visit_for_stmt: ForStmt, visit_for_in_stmt: ForInStmt, visit_for_of_stmt: ForOfStmt,
        visit_while_stmt: WhileStmt, visit_opt_chain_expr: OptChainExpr, visit_assign_pat: AssignPat,
        visit_assign_pat_prop: AssignPatProp
    );

    fn visit_class_member(&mut self, member: &ClassMember) {
        self.function(Timing::Perhaps, |this| member.visit_children_with(this));
    }

    fn visit_getter_prop(&mut self, getter: &GetterProp) {
        self.function(Timing::Perhaps, |this| getter.visit_children_with(this));
    }

    fn visit_setter_prop(&mut self, setter: &SetterProp) {
        self.function(Timing::Perhaps, |this| setter.visit_children_with(this));
    }

    fn visit_function(&mut self, function: &Function) {
        self.function(Timing::Perhaps, |this| function.visit_children_with(this));
    }

    fn visit_arrow_expr(&mut self, arrow: &ArrowExpr) {
        self.function(Timing::Perhaps, |this| arrow.visit_children_with(this));
    }

    fn visit_return_stmt(&mut self, statement: &ReturnStmt) {
        statement.visit_children_with(self);
        self.has_returned = true;
    }

    fn visit_try_stmt(&mut self, statement: &TryStmt) {
        match statement.handler {
            Some(_) => self.caught(|this| statement.visit_children_with(this)),
            None => statement.visit_children_with(self),
        }
    }

    fn visit_bin_expr(&mut self, expr: &BinExpr) {
        expr.left.visit_with(self);
        match expr.op.may_short_circuit() {
            true => self.perhaps(|this| expr.right.visit_with(this)),
            false => expr.right.visit_with(self),
        }
    }

    fn visit_assign_expr(&mut self, expr: &AssignExpr) {
        match expr.op.may_short_circuit() {
            true => self.perhaps(|this| expr.visit_children_with(this)),
            false => expr.visit_children_with(self),
        }
    }

    fn visit_unary_expr(&mut self, expr: &UnaryExpr) {
        match expr.op {
            UnaryOp::TypeOf => self.tested.extend(self.global(&expr.arg)),
            _ => expr.visit_children_with(self),
        }
    }

    fn visit_object_lit(&mut self, object: &ObjectLit) {
        let is_plugin = self.when == Timing::Import && has_property(object, "manifest");
        for item in &object.props {
            let property = item.as_prop().map(|property| &**property);
            let setup = property.filter(|property| is_plugin && name_of(property) == Some("setup"));
            match (
                setup,
                setup
                    .and_then(Prop::as_key_value)
                    .map(|item| item.value.unwrap_parens()),
            ) {
                (Some(Prop::Method(MethodProp { function, .. })), _)
                | (_, Some(Expr::Fn(FnExpr { function, .. }))) => {
                    self.function(Timing::Setup, |this| function.body.visit_with(this))
                }
                (_, Some(Expr::Arrow(arrow))) => {
                    self.function(Timing::Setup, |this| arrow.body.visit_with(this))
                }
                _ => match property {
                    Some(Prop::Shorthand(name)) => self.visit_expr(&name.clone().into()),
                    _ => item.visit_with(self),
                },
            }
        }
    }

    fn visit_var_declarator(&mut self, variable: &VarDeclarator) {
        variable.visit_children_with(self);
        self.scope.bind_variable(variable);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        self.use_as(expr, Usage::Read);
    }

    fn visit_call_expr(&mut self, call: &CallExpr) {
        if let Some((specifier, how)) = self.scope.load(call) {
            self.note(
                call.args[0].expr.span(),
                SiteKind::Import {
                    specifier: specifier.to_owned(),
                    how,
                },
            );
        }
        match call.callee.as_expr().map(|callee| &**callee) {
            Some(Expr::Member(member)) if member.prop.is_ident_with("catch") => {
                self.caught(|this| member.obj.visit_with(this))
            }
            Some(callee) => self.use_as(callee, Usage::Called(Arguments::of(&call.args))),
            None => {}
        }
        call.args.visit_with(self);
    }

    fn visit_new_expr(&mut self, call: &NewExpr) {
        self.use_as(&call.callee, Usage::Called(Arguments::default()));
        call.args.visit_with(self);
    }

    fn visit_class(&mut self, class: &Class) {
        if let Some(parent) = &class.super_class {
            self.use_as(parent, Usage::Called(Arguments::default()));
        }
        class.body.visit_with(self);
    }

    fn visit_export_default_expr(&mut self, export: &ExportDefaultExpr) {
        self.use_as(&export.expr, Usage::Exported);
    }

    fn visit_export_all(&mut self, export: &ExportAll) {
        self.request(&export.src, export.with.as_deref());
    }

    fn visit_named_export(&mut self, export: &NamedExport) {
        let Some(source) = &export.src else { return };
        let specifier = self.request(source, export.with.as_deref());
        for item in export
            .specifiers
            .iter()
            .filter_map(ExportSpecifier::as_named)
        {
            // Only a default export is checked, since another name may be that of a type.
            if *item.exported.as_ref().unwrap_or(&item.orig).atom() == "default" {
                let reference = Reference {
                    specifier: specifier.clone(),
                    path: vec![item.orig.atom().to_string()],
                    is_imported: true,
                };
                self.note(item.span, SiteKind::Use(reference, Usage::Exported));
            }
        }
    }

    fn visit_ts_external_module_ref(&mut self, reference: &TsExternalModuleRef) {
        let specifier = reference.expr.value.to_string_lossy().into_owned();
        self.note(
            reference.expr.span,
            SiteKind::Import {
                specifier,
                how: ImportKind::Require,
            },
        );
    }
}
