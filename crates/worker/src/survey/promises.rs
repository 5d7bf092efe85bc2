//! Finds promises that are taken for answers. A promise is always true.

use std::collections::HashMap;

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use deno_ast::swc::ast::*;
use deno_ast::swc::common::Spanned;
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::declarations::Declarations;
use super::exits::Exits;
use super::handlers::last_name;
use super::sites::{Origin, Reference, Site, SiteKind};

const TAKE_PREDICATES: &str = "every filter find findIndex findLast some";

pub fn of(module: &Module, declared: &Declarations) -> Vec<Site> {
    let mut finder = Finder {
        declared,
        imported: HashMap::new(),
        sites: Vec::new(),
    };
    module.visit_with(&mut finder);
    finder.sites
}

struct Finder<'a> {
    declared: &'a Declarations<'a>,
    imported: HashMap<Id, Reference>,
    sites: Vec<Site>,
}

impl Finder<'_> {
    /// Notes the finding if `function` is `async`, or may turn out to be.
    fn note(&mut self, function: &Expr, finding: Finding) {
        let imported = (function.as_ident()).and_then(|it| self.imported.get(&it.to_id()));
        let kind = match (self.declared.function(function), imported) {
            (Some(own), _) if own.is_async() => SiteKind::Fault(finding),
            (None, Some(export)) => SiteKind::FaultIfAsync(export.clone(), finding),
            _ => return,
        };
        self.sites.push(Site::certain(function.span(), kind));
    }

    fn test(&mut self, condition: &Expr) {
        match condition.unwrap_parens() {
            Expr::Unary(it) if it.op == UnaryOp::Bang => self.test(&it.arg),
            Expr::Bin(both) if matches!(both.op, BinaryOp::LogicalAnd | BinaryOp::LogicalOr) => {
                self.test(&both.left);
                self.test(&both.right);
            }
            other => {
                let message = "this gives a promise, which is always true";
                if let Some(function) = callee_of(other) {
                    self.note(
                        function,
                        Finding::new(Code::MissingAwait, message, "await it"),
                    );
                }
            }
        }
    }
}

fn callee_of(expr: &Expr) -> Option<&Expr> {
    Some(expr.unwrap_parens().as_call()?.callee.as_expr()?)
}

impl Visit for Finder<'_> {
    fn visit_import_decl(&mut self, import: &ImportDecl) {
        let module = Reference::whole(&import.src.value.to_string_lossy(), Origin::Statement);
        for named in import.specifiers.iter().filter_map(|it| it.as_named()) {
            let name = (named.imported.as_ref())
                .map_or(named.local.sym.to_string(), |it| it.atom().to_string());
            (self.imported).insert(named.local.to_id(), module.clone().member(&name));
        }
    }

    fn visit_if_stmt(&mut self, statement: &IfStmt) {
        let negation = statement.test.as_unary();
        let function =
            (negation.filter(|it| it.op == UnaryOp::Bang)).and_then(|it| callee_of(&it.arg));
        match function.filter(|_| Exits::of_statement(&statement.cons).refusal().is_some()) {
            Some(function) => {
                let message = "this gives a promise, which is always true, so nothing is refused";
                self.note(function, Finding::new(Code::DeadGuard, message, "await it"));
            }
            None => self.test(&statement.test),
        }
        statement.visit_children_with(self);
    }

    fn visit_cond_expr(&mut self, choice: &CondExpr) {
        self.test(&choice.test);
        choice.visit_children_with(self);
    }

    /// A list's method is not awaited, where a stream's or a database's of the same name would be.
    fn visit_await_expr(&mut self, expr: &AwaitExpr) {
        match expr.arg.as_call() {
            Some(call) => call.visit_children_with(self),
            None => expr.visit_children_with(self),
        }
    }

    fn visit_call_expr(&mut self, call: &CallExpr) {
        let callee = call.callee.as_expr().filter(|it| !it.is_ident());
        if let Some((name, first)) = callee.and_then(|it| last_name(it)).zip(call.args.first())
            && TAKE_PREDICATES.split(' ').any(|it| it == name)
        {
            let message = format!("`{name}` takes the promise of this function for true");
            let finding = Finding::new(Code::MissingAwait, message, "await each answer in a loop");
            self.note(&first.expr, finding);
        }
        call.visit_children_with(self);
    }
}
