//! Finds what a module imports, what it does with that, and whether it is sure to do so at load.

mod arguments;
mod calls;
mod detection;

use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned, SyntaxContext};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use self::calls::{Calls, Moment};
use super::literals::{has_property, key_of, name_of, text_of};
use super::scope::Scope;
use super::sites::{
    Arguments, ImportKind, Origin, Precaution, Reference, Site, SiteKind, Timing, Usage,
};

const COMMONJS_GLOBALS: [&str; 3] = ["require", "__dirname", "__filename"];
/// The globals that Bun has and Node lacks, but for those that a slip could name, such as `prompt`.
pub const BUN_GLOBALS: [&str; 10] = [
    "Bun",
    "ErrorEvent",
    "HTMLRewriter",
    "Worker",
    "addEventListener",
    "dispatchEvent",
    "postMessage",
    "removeEventListener",
    "reportError",
    "self",
];
/// The functions of `node:fs` that throw, or reject, if their path leads nowhere.
const OPENERS: [&str; 8] = [
    "access", "copyFile", "lstat", "open", "readFile", "readdir", "realpath", "stat",
];

pub fn of(module: &Module, unresolved: SyntaxContext) -> Vec<Site> {
    let mut finder = Finder {
        scope: Scope::new(unresolved),
        relative: arguments::RelativePaths::of(module),
        sites: Vec::new(),
        calls: Calls::default(),
        when: Timing::Import,
        function: None,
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

    // A file that tests for one of CommonJS's variables is taken to cope without it.
    let is_tested = |name: &&str| {
        let test = |site: &Site| matches!(site.kind, SiteKind::Precaution(Precaution::Tests(own)) if own == *name);
        finder.sites.iter().any(|(site, _)| test(site))
    };
    let tested: Vec<_> = COMMONJS_GLOBALS.into_iter().filter(is_tested).collect();
    let timing = finder.calls.timing();
    (finder.sites.into_iter())
        .filter(|(site, _)| !matches!(&site.kind, SiteKind::CommonJsGlobal(name) if tested.contains(name)))
        .map(|(site, function)| Site {
            when: timing(Moment { when: site.when, function }),
            ..site
        })
        .collect()
}

struct Finder {
    scope: Scope,
    relative: arguments::RelativePaths,
    /// Each with the named function that it lies in, as in a `Moment`.
    sites: Vec<(Site, Option<Id>)>,
    calls: Calls,
    when: Timing,
    function: Option<Id>,
    is_caught: bool,
    /// Whether a `return` may already have left the current function.
    has_returned: bool,
}

impl Finder {
    fn moment(&self) -> Moment {
        Moment {
            when: if self.has_returned {
                Timing::Perhaps
            } else {
                self.when
            },
            function: self.function.clone(),
        }
    }

    fn note(&mut self, span: Span, kind: SiteKind) {
        let Moment { when, function } = self.moment();
        let site = Site {
            span,
            when,
            is_caught: self.is_caught,
            kind,
        };
        self.sites.push((site, function));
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

    fn use_as(&mut self, expr: &Expr, usage: Usage) {
        if let Some(kind) = self.use_of_global(expr) {
            self.note(expr.span(), kind);
            return;
        }
        let Some(reference) = self.scope.reference(expr) else {
            return expr.visit_children_with(self);
        };
        let is_optional = expr.unwrap_parens().is_opt_chain();
        let kind = SiteKind::Use(reference, if is_optional { Usage::Tested } else { usage });
        match is_optional {
            true => self.perhaps(|this| this.note(expr.span(), kind)),
            false => self.note(expr.span(), kind),
        }
        // The chain of properties may start with a call of `require` or `import`.
        let mut base = expr.unwrap_parens();
        while let Some(member) = base
            .as_member()
            .or_else(|| base.as_opt_chain()?.base.as_member())
        {
            base = member.obj.unwrap_parens();
        }
        if matches!(base, Expr::Call(_) | Expr::Await(_)) {
            base.visit_children_with(self);
        }
    }

    fn use_of_global(&self, expr: &Expr) -> Option<SiteKind> {
        let bare = expr
            .as_ident()
            .filter(|name| self.scope.is_global(expr, &name.sym));
        if let Some(name) = bare.and_then(|name| watched(&name.sym)) {
            return match COMMONJS_GLOBALS.contains(&name) {
                true => (!self.is_caught).then_some(SiteKind::CommonJsGlobal(name)),
                false => Some(SiteKind::Global(name)),
            };
        }
        if detection::runtime_of(&self.scope, expr).is_some() {
            return Some(SiteKind::Precaution(Precaution::Tests("Bun")));
        }
        // Reading `globalThis.a` cannot throw, but reading from it can.
        let property = |expr| {
            watched(self.scope.global_property(expr)?)
                .filter(|name| !COMMONJS_GLOBALS.contains(name))
        };
        match property(expr) {
            Some(name) => Some(SiteKind::Precaution(Precaution::Tests(name))),
            None => property(&expr.as_member()?.obj).map(SiteKind::Global),
        }
    }

    fn call(&mut self, callee: &Expr, args: &[ExprOrSpread]) {
        let first = args.first().map(|first| &*first.expr);
        if let Some(name) = callee.as_ident() {
            self.calls.note(name.to_id(), false, self.moment());
        }
        if let Some(then) = callee
            .as_member()
            .filter(|it| it.prop.is_ident_with("then"))
            && let Some(module) = self.scope.promised(&then.obj)
            && let Some(parameter) = first.and_then(|first| first.as_arrow()?.params.first())
        {
            self.scope.bind(parameter, module);
        }
        if let Some(path) = first {
            self.use_as_path(callee, path);
        }
        let is_followed = self.scope.reference(callee).is_some();
        let arguments = if is_followed {
            arguments::of(args, &self.relative)
        } else {
            Arguments::default()
        };
        self.use_as(callee, Usage::Called(arguments));
    }

    /// Notes what a call does with a path from `import.meta`.
    fn use_as_path(&mut self, callee: &Expr, path: &Expr) {
        let (Some(function), Some(base)) =
            (self.scope.reference(callee), self.scope.base_of_path(path))
        else {
            return;
        };
        let name = function.name().unwrap_or_default();
        let opens = |name| OPENERS.contains(&name);
        let usage = match (function.module(), function.members()) {
            ("path", _) if self.scope.reference(path).is_some() => Usage::Joined,
            ("fs/promises", _) | ("fs", [_, _]) if opens(name) => Usage::Opened,
            ("fs", _) if name.strip_suffix("Sync").is_some_and(opens) => Usage::Opened,
            _ => return,
        };
        self.note(path.span(), SiteKind::Use(base, usage));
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

    /// Reads the body of a function that the module may call by its name.
    fn named_function(&mut self, name: &Ident, is_async: bool, body: &impl VisitWith<Self>) {
        if is_async {
            self.calls.note_async(name.to_id());
        }
        let outer = self.function.replace(name.to_id());
        self.function(Timing::Import, |this| body.visit_with(this));
        self.function = outer;
    }
}

/// Gives the name if it is that of a global which Cline may lack.
fn watched(name: &str) -> Option<&'static str> {
    let mut all = COMMONJS_GLOBALS
        .into_iter()
        .chain(BUN_GLOBALS)
        .chain(["Deno"]);
    all.find(|known| *known == name)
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
        visit_switch_stmt: SwitchStmt,
        visit_for_stmt: ForStmt, visit_for_in_stmt: ForInStmt, visit_for_of_stmt: ForOfStmt,
        visit_while_stmt: WhileStmt, visit_assign_pat: AssignPat,
        visit_assign_pat_prop: AssignPatProp
    );

    fn visit_if_stmt(&mut self, statement: &IfStmt) {
        if let Some((span, finding)) = detection::refusal(&self.scope, statement) {
            self.note(span, SiteKind::Fault(finding));
        }
        self.use_as(&statement.test, Usage::Tested);
        self.perhaps(|this| {
            statement.cons.visit_with(this);
            statement.alt.visit_with(this);
        });
    }

    fn visit_cond_expr(&mut self, expr: &CondExpr) {
        self.use_as(&expr.test, Usage::Tested);
        self.perhaps(|this| {
            expr.cons.visit_with(this);
            expr.alt.visit_with(this);
        });
    }

    fn visit_opt_chain_expr(&mut self, chain: &OptChainExpr) {
        self.perhaps(|this| match &*chain.base {
            OptChainBase::Member(member) => {
                this.use_as(&member.obj, Usage::Tested);
                member.prop.visit_with(this);
            }
            OptChainBase::Call(call) => {
                this.use_as(&call.callee, Usage::Tested);
                call.args.visit_with(this);
            }
        });
    }

    fn visit_fn_decl(&mut self, declaration: &FnDecl) {
        let function = &declaration.function;
        if function.is_generator {
            return function.visit_with(self);
        }
        self.function(Timing::Perhaps, |this| function.params.visit_with(this));
        self.named_function(&declaration.ident, function.is_async, &function.body);
    }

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
        if !expr.op.may_short_circuit() {
            return expr.visit_children_with(self);
        }
        self.use_as(&expr.left, Usage::Tested);
        // What `import.meta.dirname` falls back on is never reached.
        let left = self.scope.base_of_path(&expr.left);
        if !left.is_some_and(|left| matches!(left.name(), Some("dirname" | "filename" | "url")))
            || expr.op == BinaryOp::LogicalAnd
        {
            self.perhaps(|this| expr.right.visit_with(this));
        }
    }

    fn visit_assign_expr(&mut self, expr: &AssignExpr) {
        match expr.op.may_short_circuit() {
            true => self.perhaps(|this| expr.visit_children_with(this)),
            false => expr.visit_children_with(self),
        }
        match expr.left.as_simple() {
            Some(SimpleAssignTarget::Ident(name)) => self.scope.forget(name),
            Some(SimpleAssignTarget::Member(member)) => {
                if let Some(name) = self.scope.property_of_global(member).and_then(watched) {
                    self.note(member.span, SiteKind::Precaution(Precaution::Defines(name)));
                }
            }
            _ => {}
        }
    }

    fn visit_unary_expr(&mut self, expr: &UnaryExpr) {
        let bare = expr.arg.unwrap_parens().as_ident();
        let global = bare
            .and_then(|name| watched(&name.sym))
            .filter(|name| self.scope.is_global(&expr.arg, name));
        match (expr.op, global) {
            (UnaryOp::TypeOf, Some(name)) => {
                self.note(expr.span, SiteKind::Precaution(Precaution::Tests(name)))
            }
            (UnaryOp::TypeOf | UnaryOp::Bang, _) => self.use_as(&expr.arg, Usage::Tested),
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

    fn visit_var_decl(&mut self, declaration: &VarDecl) {
        for variable in &declaration.decls {
            variable.name.visit_with(self);
            let Some(value) = variable.init.as_deref() else {
                continue;
            };
            match (&variable.name, value) {
                (Pat::Ident(name), Expr::Arrow(arrow))
                    if declaration.kind == VarDeclKind::Const =>
                {
                    self.function(Timing::Perhaps, |this| arrow.params.visit_with(this));
                    self.named_function(name, arrow.is_async, &arrow.body);
                }
                _ => self.use_as(value, Usage::Stored),
            }
            self.scope.bind_variable(&variable.name, value);
        }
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
            Some(callee) => self.call(callee, &call.args),
            None => {}
        }
        call.args.visit_with(self);
    }

    fn visit_await_expr(&mut self, awaited: &AwaitExpr) {
        let callee = awaited
            .arg
            .as_call()
            .and_then(|call| call.callee.as_expr()?.as_ident());
        if let Some(name) = callee {
            self.calls.note(name.to_id(), true, self.moment());
        }
        awaited.visit_children_with(self);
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
                let module = Reference::whole(&specifier, Origin::Statement);
                let reference = module.member(&item.orig.atom());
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
