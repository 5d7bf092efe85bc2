//! Finds what is wrong in the body of a hook or a message builder, on paths that no made-up payload
//! may reach.

use clinch_base::error::likeliest;
use clinch_base::protocol::Hook;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use clinch_base::protocol::hook_result::{self, UNKNOWN};
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};
use serde_json::Value;

use super::declarations::{Callable, Declarations};
use super::exits::Exits;
use super::handlers::last_name;
use super::literals::text_of;

const EVENTS: &str = "run-started run-finished run-failed turn-started turn-finished message-added \
    assistant-text-delta assistant-reasoning-delta assistant-media assistant-message tool-call-delta \
    tool-started tool-updated tool-finished usage-updated status-notice";
const STATUSES: &str = "completed aborted failed";
const FINISH_REASONS: &str = "stop tool-calls max-tokens content-filter aborted error unknown";
const TAKE_CALLBACKS: &str = "catch every find forEach map setTimeout some then";
/// A part of a message, as hooks and as builders know it.
const PARTS: [(&str, &str); 3] = [
    ("tool-call", "tool_use"),
    ("tool-result", "tool_result"),
    ("reasoning", "thinking"),
];

/// `hook` is `None` for a message builder.
pub fn check(
    hook: Option<Hook>,
    function: Callable,
    declared: &Declarations,
) -> Vec<(Span, Finding)> {
    let mut comparisons = Comparisons::default();
    function.visit_with(&mut comparisons);
    let own = comparisons.all.len();
    declared.visit_helpers(function, &mut comparisons);
    let all = &comparisons.all;
    let judged = all.iter().enumerate().filter_map(|(index, comparison)| {
        let finding = match index < own {
            true => comparison.check(hook, all),
            // A helper's `status` may be anything's, and one that has both formats is converting.
            false if comparisons.names_both_formats(&comparison.text) => None,
            false => comparison.check_part(hook, all),
        };
        Some((comparison.span, finding?))
    });
    let mut found = Vec::from_iter(judged);
    if let Some(hook) = hook {
        found.extend(check_exits(&Exits::of(function), hook));
    }
    if hook == Some(Hook::BeforeTool) {
        let mut lost = LostRefusals::default();
        function.visit_with(&mut lost);
        found.extend(lost.0);
    }
    found
}

fn check_exits(exits: &Exits, hook: Hook) -> Vec<(Span, Finding)> {
    let ignored = exits.results.iter().flat_map(|(span, result)| {
        let found = hook_result::ignored(hook, result).into_iter();
        found.map(|finding| (*span, finding))
    });
    let mut found = Vec::from_iter(ignored);
    let may_refuse =
        |(_, it): &(Span, Value)| it == UNKNOWN || it.is_object() && hook_result::refuses(hook, it);
    if hook != Hook::BeforeTool || exits.results.iter().any(may_refuse) {
        return found;
    }
    let is_verdict = |(_, it): &&(Span, Value)| *it == false || it.is_string();
    if let Some((span, result)) = exits.results.iter().find(is_verdict) {
        found = vec![(*span, hook_result::bare_verdict(result))];
    }
    found.extend((exits.throws.first()).map(|span| (*span, hook_result::thrown_refusal())));
    found
}

/// Finds a refusal that is returned to a callback's caller, whose own result is then dropped.
#[derive(Default)]
struct LostRefusals(Vec<(Span, Finding)>);

impl Visit for LostRefusals {
    fn visit_expr_stmt(&mut self, statement: &ExprStmt) {
        let expr = statement.expr.unwrap_parens();
        let call = expr.as_await_expr().map_or(expr, |it| &it.arg).as_call();
        let name = call.and_then(|call| last_name(call.callee.as_expr()?));
        if let Some((call, name)) = call.zip(name)
            && TAKE_CALLBACKS.split(' ').any(|it| it == name)
            && let Some(span) =
                (call.args.iter()).find_map(|it| Exits::of(Callable::of(&it.expr)?).refusal())
        {
            let message = format!("this refusal is returned to `{name}`, and not by the hook");
            let help = "return it from the hook itself: use a plain loop, or await the promise";
            (self.0).push((span, Finding::new(Code::DeadGuard, message, help)));
        }
        statement.visit_children_with(self);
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
        (self.field == "type" && all.iter().all(|it| it.text != right))
            .then(|| Finding::new(Code::UnknownName, message, help))
    }
}

#[derive(Default)]
struct Comparisons {
    all: Vec<Comparison>,
    /// The types of parts that are written anywhere.
    parts: Vec<String>,
}

impl Comparisons {
    fn names_both_formats(&self, part: &str) -> bool {
        let is_written = |name: &&str| self.parts.iter().any(|it| it == name);
        let mut pairs = PARTS.iter().map(|(one, other)| [*one, *other]);
        pairs.any(|pair| pair.contains(&part) && pair.iter().all(is_written))
    }

    fn add(&mut self, subject: &Expr, literal: &Expr) {
        let member = match subject.unwrap_parens() {
            Expr::OptChain(chain) => chain.base.as_member(),
            other => other.as_member(),
        };
        if let Some((field, text)) = last_name(subject).zip(text_of(literal)) {
            self.all.push(Comparison {
                holder: member.map(|it| last_name(&it.obj).unwrap_or_default().to_owned()),
                field: field.to_owned(),
                text: text.to_owned(),
                span: literal.span(),
            });
        }
    }
}

impl Visit for Comparisons {
    fn visit_str(&mut self, text: &Str) {
        let is_part = |it: &&str| PARTS.iter().any(|(one, other)| it == one || it == other);
        (self.parts).extend(text.value.as_str().filter(is_part).map(str::to_owned));
    }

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
