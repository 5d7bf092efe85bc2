//! What a function returns and throws, as far as that is written out.

use clinch_base::protocol::Hook;
use clinch_base::protocol::hook_result::{self, SPREAD, UNKNOWN};
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};
use serde_json::{Map, Value};

use super::declarations::Callable;
use super::literals::{name_of, text_of};

/// The ways out of one function, apart from those of the functions inside it.
#[derive(Default)]
pub struct Exits {
    pub results: Vec<(Span, Value)>,
    pub throws: Vec<Span>,
}

impl Exits {
    pub fn of(function: Callable) -> Self {
        let mut exits = Self::default();
        function.body().inspect(|body| body.visit_with(&mut exits));
        if let Callable::Arrow(arrow) = function {
            arrow.body.as_expr().inspect(|result| exits.add(result));
        }
        exits
    }

    pub fn of_statement(statement: &Stmt) -> Self {
        let mut exits = Self::default();
        statement.visit_with(&mut exits);
        exits
    }

    /// The first result that is written to refuse a call.
    pub fn refusal(&self) -> Option<Span> {
        let refuses = |it: &Value| it.is_object() && hook_result::refuses(Hook::BeforeTool, it);
        let (span, _) = self.results.iter().find(|(_, it)| refuses(it))?;
        Some(*span)
    }

    fn add(&mut self, result: &Expr) {
        match result.unwrap_parens() {
            Expr::Cond(choice) => {
                self.add(&choice.cons);
                self.add(&choice.alt);
            }
            Expr::Bin(both) if both.op.may_short_circuit() => self.add(&both.right),
            other => self.results.push((other.span(), value_of(other, 4))),
        }
    }
}

impl Visit for Exits {
    fn visit_function(&mut self, _: &Function) {}

    fn visit_arrow_expr(&mut self, _: &ArrowExpr) {}

    fn visit_class(&mut self, _: &Class) {}

    fn visit_return_stmt(&mut self, statement: &ReturnStmt) {
        statement.arg.iter().for_each(|result| self.add(result));
    }

    fn visit_throw_stmt(&mut self, statement: &ThrowStmt) {
        self.throws.push(statement.span);
    }

    /// What is thrown here is caught, or is a failure that is being passed on.
    fn visit_try_stmt(&mut self, statement: &TryStmt) {
        let before = self.throws.len();
        statement.visit_children_with(self);
        if statement.handler.is_some() {
            self.throws.truncate(before);
        }
    }
}

/// As much of a value as is written out.
fn value_of(expr: &Expr, depth: u8) -> Value {
    let inner = |expr: &Expr| value_of(expr, depth - 1);
    match expr.unwrap_parens() {
        Expr::Lit(Lit::Bool(flag)) => flag.value.into(),
        Expr::Lit(Lit::Null(_)) => Value::Null,
        expr if expr.is_ident_ref_to("undefined") => Value::Null,
        Expr::Tpl(template) if !template.exprs.is_empty() => "text".into(),
        Expr::Array(list) if depth > 0 => {
            let item = |it: &ExprOrSpread| {
                it.spread
                    .map_or_else(|| inner(&it.expr), |_| UNKNOWN.into())
            };
            list.elems.iter().flatten().map(item).collect()
        }
        Expr::Object(object) if depth > 0 => {
            let member = |item: &PropOrSpread| {
                let property = item.as_prop();
                let key = property.and_then(|it| name_of(it)).unwrap_or(SPREAD);
                let value = property.and_then(|it| it.as_key_value());
                (
                    key.to_owned(),
                    value.map_or(UNKNOWN.into(), |it| inner(&it.value)),
                )
            };
            Map::from_iter(object.props.iter().map(member)).into()
        }
        other => text_of(other).unwrap_or(UNKNOWN).into(),
    }
}
