//! Finds what is wrong in the body of a hook or a message builder, on paths that no made-up payload
//! may reach.

use clinch_base::error::likeliest;
use clinch_base::protocol::Hook;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use clinch_base::protocol::hook_result::{self, SPREAD, UNKNOWN};
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};
use serde_json::{Map, Value};

use super::handlers::last_name;
use super::literals::{name_of, text_of};

const EVENTS: &str = "run-started run-finished run-failed turn-started turn-finished message-added \
    assistant-text-delta assistant-reasoning-delta assistant-media assistant-message tool-call-delta \
    tool-started tool-updated tool-finished usage-updated status-notice";
const STATUSES: &str = "completed aborted failed";
const FINISH_REASONS: &str = "stop tool-calls max-tokens content-filter aborted error unknown";
/// A part of a message, as hooks and as builders know it.
const PARTS: [(&str, &str); 3] = [
    ("tool-call", "tool_use"),
    ("tool-result", "tool_result"),
    ("reasoning", "thinking"),
];

/// `hook` is `None` for a message builder. `function` is the whole property.
pub fn check(hook: Option<Hook>, function: &Prop) -> Vec<(Span, Finding)> {
    let mut comparisons = Comparisons::default();
    function.visit_with(&mut comparisons);
    let judged = comparisons
        .0
        .iter()
        .filter_map(|comparison| Some((comparison.span, comparison.check(hook, &comparisons.0)?)));
    let mut found = Vec::from_iter(judged);
    if let Some(hook) = hook {
        found.extend(Exits::of(function).check(hook));
    }
    found
}

/// The ways out of one function, apart from those of the functions inside it.
#[derive(Default)]
struct Exits {
    results: Vec<(Span, Value)>,
    throws: Vec<Span>,
}

impl Exits {
    fn of(function: &Prop) -> Self {
        let mut exits = Self::default();
        let value = function.as_key_value().map(|it| it.value.unwrap_parens());
        match (function, value) {
            (Prop::Method(MethodProp { function, .. }), _)
            | (_, Some(Expr::Fn(FnExpr { function, .. }))) => function.body.visit_with(&mut exits),
            (_, Some(Expr::Arrow(arrow))) => match &*arrow.body {
                BlockStmtOrExpr::BlockStmt(body) => body.visit_with(&mut exits),
                BlockStmtOrExpr::Expr(result) => exits.add(result),
            },
            _ => {}
        }
        exits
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

    fn check(&self, hook: Hook) -> Vec<(Span, Finding)> {
        let ignored = self.results.iter().flat_map(|(span, result)| {
            let found = hook_result::ignored(hook, result).into_iter();
            found.map(|finding| (*span, finding))
        });
        let mut found = Vec::from_iter(ignored);
        let may_refuse = |(_, it): &(Span, Value)| {
            it == UNKNOWN || it.is_object() && hook_result::refuses(hook, it)
        };
        if hook != Hook::BeforeTool || self.results.iter().any(may_refuse) {
            return found;
        }
        let is_verdict = |(_, it): &&(Span, Value)| *it == false || it.is_string();
        if let Some((span, result)) = self.results.iter().find(is_verdict) {
            found = vec![(*span, hook_result::bare_verdict(result))];
        }
        found.extend((self.throws.first()).map(|span| (*span, hook_result::thrown_refusal())));
        found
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

/// A test of whether `holder.field` is `text`.
struct Comparison {
    holder: Option<String>,
    field: String,
    text: String,
    span: Span,
}

impl Comparison {
    fn check(&self, hook: Option<Hook>, all: &[Self]) -> Option<Finding> {
        let (field, text) = (self.field.as_str(), self.text.as_str());
        let known = match (hook, self.holder.as_deref(), field) {
            (Some(Hook::OnEvent), None | Some("e" | "ev" | "event" | "evt"), "type") => EVENTS,
            (Some(Hook::AfterRun), None | Some("result"), "status") => STATUSES,
            (Some(Hook::AfterModel), _, "finishReason") => FINISH_REASONS,
            (_, _, "type") => return self.check_part(hook, all),
            _ => return None,
        };
        let names = || known.split_whitespace();
        let meant = likeliest(text, names());
        // Code that names the right one too is providing for another version.
        if names().any(|name| name == text) || all.iter().any(|it| Some(&*it.text) == meant) {
            return None;
        }
        let help = match meant {
            Some(meant) => format!("did you mean {meant:?}?"),
            None => format!("it is one of: {}", Vec::from_iter(names()).join(", ")),
        };
        let message = format!("`{field}` is never {text:?} in `{}`", hook?.name());
        Some(Finding::new(Code::UnknownName, message, help))
    }

    fn check_part(&self, hook: Option<Hook>, all: &[Self]) -> Option<Finding> {
        let pairs = PARTS.map(|(of_hooks, of_builders)| match hook {
            Some(_) => (of_hooks, of_builders),
            None => (of_builders, of_hooks),
        });
        let (right, wrong) = pairs.into_iter().find(|(_, wrong)| *wrong == self.text)?;
        let receiver = hook.map_or("a message builder", |_| "a hook");
        let message =
            format!("no part of the messages that {receiver} gets has the type {wrong:?}");
        let help = format!("write {right:?}; hooks and message builders get different formats");
        (all.iter().all(|it| it.text != right))
            .then(|| Finding::new(Code::UnknownName, message, help))
    }
}

#[derive(Default)]
struct Comparisons(Vec<Comparison>);

impl Comparisons {
    fn add(&mut self, subject: &Expr, literal: &Expr) {
        let member = match subject.unwrap_parens() {
            Expr::OptChain(chain) => chain.base.as_member(),
            other => other.as_member(),
        };
        if let Some((field, text)) = last_name(subject).zip(text_of(literal)) {
            self.0.push(Comparison {
                holder: member.map(|it| last_name(&it.obj).unwrap_or_default().to_owned()),
                field: field.to_owned(),
                text: text.to_owned(),
                span: literal.span(),
            });
        }
    }
}

impl Visit for Comparisons {
    fn visit_bin_expr(&mut self, expr: &BinExpr) {
        use BinaryOp::{EqEq, EqEqEq, NotEq, NotEqEq};
        if matches!(expr.op, EqEq | EqEqEq | NotEq | NotEqEq) {
            self.add(&expr.left, &expr.right);
            self.add(&expr.right, &expr.left);
        }
        expr.visit_children_with(self);
    }

    fn visit_switch_stmt(&mut self, statement: &SwitchStmt) {
        for test in statement.cases.iter().filter_map(|case| case.test.as_ref()) {
            self.add(&statement.discriminant, test);
        }
        statement.visit_children_with(self);
    }
}
