//! Finds promises that are taken for answers. A promise is always true.

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::exits::Exits;
use super::functions::Functions;
use super::handlers::last_name;
use super::sites::{Site, SiteKind, Timing};

const TAKE_PREDICATES: &str = "every filter find findIndex findLast some";

pub fn of(module: &Module, functions: &Functions) -> Vec<Site> {
    let mut finder = Finder {
        functions,
        sites: Vec::new(),
    };
    module.visit_with(&mut finder);
    finder.sites
}

struct Finder<'a> {
    functions: &'a Functions<'a>,
    sites: Vec<Site>,
}

impl Finder<'_> {
    fn note(&mut self, span: Span, finding: Finding) {
        self.sites.push(Site {
            span,
            when: Timing::Import,
            is_caught: false,
            kind: SiteKind::Fault(finding),
        });
    }

    fn is_promise(&self, expr: &Expr) -> bool {
        let call = expr.unwrap_parens().as_call();
        let callee = call.and_then(|call| call.callee.as_expr());
        callee.is_some_and(|it| it.is_ident() && self.functions.is_async(it))
    }

    fn test(&mut self, condition: &Expr) {
        match condition.unwrap_parens() {
            Expr::Unary(it) if it.op == UnaryOp::Bang => self.test(&it.arg),
            Expr::Bin(both) if matches!(both.op, BinaryOp::LogicalAnd | BinaryOp::LogicalOr) => {
                self.test(&both.left);
                self.test(&both.right);
            }
            call if self.is_promise(call) => {
                let message = "this gives a promise, which is always true";
                let finding = Finding::new(Code::MissingAwait, message, "await it");
                self.note(call.span(), finding);
            }
            _ => {}
        }
    }
}

impl Visit for Finder<'_> {
    fn visit_if_stmt(&mut self, statement: &IfStmt) {
        let negation = statement.test.as_unary();
        let negation = negation.filter(|it| it.op == UnaryOp::Bang && self.is_promise(&it.arg));
        match negation.and_then(|_| Exits::of_statement(&statement.cons).refusal()) {
            Some(_) => {
                let message = "this gives a promise, which is always true, so nothing is refused";
                let finding = Finding::new(Code::DeadGuard, message, "await it");
                self.note(statement.test.span(), finding);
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
            && self.functions.is_async(&first.expr)
        {
            let message = format!("`{name}` takes the promise of this function for true");
            let finding = Finding::new(Code::MissingAwait, message, "await each answer in a loop");
            self.note(first.expr.span(), finding);
        }
        call.visit_children_with(self);
    }
}
