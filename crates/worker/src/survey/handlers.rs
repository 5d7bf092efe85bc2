//! Finds what a tool, a command or a hook would do wrong under Cline once it is called.

use clinch_base::protocol::Hook;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::exits::Exits;
use super::functions::Functions;
use super::hook_bodies;
use super::literals::{has_property, key_of, name_of};
use super::sites::{Site, SiteKind, Timing};

/// Cline takes an error that contains one of these for a failure to send the call.
const TRANSPORT_WORDS: [&str; 6] = [
    "cyclic",
    "circular",
    "bigint",
    "cannot be cloned",
    "can not be cloned",
    "could not be cloned",
];

pub fn of(module: &Module, functions: &Functions) -> Vec<Site> {
    let mut finder = Finder {
        functions,
        sites: Vec::new(),
        handler: None,
        registered: None,
    };
    module.visit_with(&mut finder);
    finder.sites
}

struct Finder<'a> {
    functions: &'a Functions<'a>,
    sites: Vec<Site>,
    /// The name of the handler that is being read.
    handler: Option<String>,
    /// The object that was last seen being given to a `register` call.
    registered: Option<Span>,
}

impl Finder<'_> {
    fn note(&mut self, span: Span, code: Code, message: impl Into<String>, help: &str) {
        let kind = SiteKind::Fault(Finding::new(code, message, help));
        self.sites.push(Site {
            span,
            when: Timing::Perhaps,
            is_caught: false,
            kind,
        });
    }

    /// A bare `Agent` takes tools and hooks from the result of `setup`, and a session does not.
    fn check_setup(&mut self, setup: &Prop) {
        for (span, result) in Exits::of(setup).results {
            let mut keys = ["commands", "hooks", "rules", "tools"].into_iter();
            if let Some(key) = keys.find(|key| result.get(key).is_some()) {
                let message = format!("Cline ignores the `{key}` that `setup` returns");
                let help = "register it through the first argument of `setup`; hooks go in the plugin's `hooks`";
                self.note(span, Code::IgnoredResult, message, help);
            }
        }
    }

    /// `at` is the whole property, and `has_own_this` is false for an arrow function.
    fn check_handler(&mut self, name: &str, at: Span, body: &BlockStmt, has_own_this: bool) {
        let mut seen = BodySummary::default();
        body.visit_with(&mut seen);
        if let Some(span) = seen.this.filter(|_| has_own_this) {
            let message = format!("`this` is undefined when Cline calls `{name}`");
            self.note(
                span,
                Code::UnboundThis,
                message,
                "keep the state in a variable outside the object",
            );
        }
        let falls_through = body.stmts.last().is_some_and(lacks_else)
            || !seen.returns_value && !body.stmts.last().is_some_and(Stmt::is_throw);
        if let Some(span) = seen
            .bare_return
            .or(falls_through.then_some(at))
            .filter(|_| name == "execute")
        {
            let message = "the tool can return `undefined`, which fails this run of Cline's and every later one in the session";
            self.note(
                span,
                Code::UndefinedResult,
                message,
                "return a value on every path; `null` will do",
            );
        }
    }
}

impl Visit for Finder<'_> {
    fn visit_object_lit(&mut self, object: &ObjectLit) {
        let has = |key| has_property(object, key);
        let is_registered = self.registered == Some(object.span);
        for item in &object.props {
            let named = item
                .as_prop()
                .and_then(|property| Some((name_of(property)?, &**property)));
            if let Some(("setup", setup)) = named.filter(|_| has("manifest")) {
                self.check_setup(setup);
            }
            let handler = named.filter(|(name, _)| match *name {
                "execute" => {
                    is_registered || has("name") && (has("description") || has("inputSchema"))
                }
                "handler" => is_registered || has("name") && has("description"),
                "build" | "content" => is_registered,
                name => Hook::named(name).is_some(),
            });
            let Some((name, property)) = handler else {
                item.visit_with(self);
                continue;
            };
            if let Some((body, has_own_this)) = body_of(property) {
                self.check_handler(name, property.span(), body, has_own_this);
            }
            if Hook::named(name).is_some() || name == "build" {
                let found =
                    hook_bodies::check(Hook::named(name), property, self.functions).into_iter();
                // These hold whenever the code runs, so they keep their severity.
                self.sites.extend(found.map(|(span, finding)| Site {
                    span,
                    when: Timing::Import,
                    is_caught: false,
                    kind: SiteKind::Fault(finding),
                }));
            }
            let outer = self.handler.replace(name.to_owned());
            item.visit_with(self);
            self.handler = outer;
        }
    }

    fn visit_call_expr(&mut self, call: &CallExpr) {
        call.callee.visit_with(self);
        let method = call.callee.as_expr().and_then(|callee| last_name(callee));
        if let (
            Some("registerTool" | "registerCommand" | "registerRule" | "registerMessageBuilder"),
            Some(first),
        ) = (method, call.args.first())
        {
            self.registered = Some(first.expr.unwrap_parens().span());
        }
        call.args.visit_with(self);
    }

    fn visit_class(&mut self, class: &Class) {
        let is_tool = class
            .body
            .iter()
            .filter_map(ClassMember::as_class_prop)
            .any(|field| key_of(&field.key) == Some("inputSchema"));
        let mut methods = class
            .body
            .iter()
            .filter_map(ClassMember::as_method)
            .filter(|_| is_tool);
        if let Some(method) = methods.find(|method| key_of(&method.key) == Some("execute"))
            && let Some(body) = &method.function.body
        {
            self.check_handler("execute", method.span, body, true);
        }
        class.visit_children_with(self);
    }

    fn visit_throw_stmt(&mut self, statement: &ThrowStmt) {
        let mut words = StringContents::default();
        statement.visit_with(&mut words);
        if let Some(word) = TRANSPORT_WORDS.iter().find(|word| words.0.contains(*word)) {
            let message = format!(
                "Cline takes an error that says {word:?} for a failure to send the call, and runs the tool or hook again"
            );
            self.note(
                statement.span,
                Code::RetriedError,
                message,
                "put it in other words",
            );
        }
        statement.visit_children_with(self);
    }

    fn visit_member_expr(&mut self, member: &MemberExpr) {
        let (holder, name) = (
            last_name(&member.obj),
            member.prop.as_ident().map(|name| &*name.sym),
        );
        match (self.handler.as_deref(), holder, name) {
            (Some("execute"), Some("metadata"), Some("sessionId")) => {
                let message = "under Cline a tool's `context.metadata` has no `sessionId`";
                self.note(
                    member.span,
                    Code::AbsentInCline,
                    message,
                    "read `context.sessionId`",
                );
            }
            (Some("afterTool"), Some(date @ ("startedAt" | "endedAt")), Some(method))
                if method.starts_with("get") || method == "toISOString" =>
            {
                let message = format!("under Cline `{date}` is a string, in spite of its type");
                self.note(
                    member.span,
                    Code::AbsentInCline,
                    message,
                    "pass it through `new Date()` first",
                );
            }
            _ => {}
        }
        member.visit_children_with(self);
    }
}

/// Gives the body of a property's function, and whether that has a `this` of its own.
fn body_of(property: &Prop) -> Option<(&BlockStmt, bool)> {
    match (
        property,
        property
            .as_key_value()
            .map(|item| item.value.unwrap_parens()),
    ) {
        (Prop::Method(MethodProp { function, .. }), _)
        | (_, Some(Expr::Fn(FnExpr { function, .. }))) => Some((function.body.as_ref()?, true)),
        (_, Some(Expr::Arrow(arrow))) => Some((arrow.body.as_block_stmt()?, false)),
        _ => None,
    }
}

fn lacks_else(statement: &Stmt) -> bool {
    statement
        .as_if_stmt()
        .is_some_and(|branch| branch.alt.as_deref().is_none_or(lacks_else))
}

/// The `b` of `a.b`, `a?.b` or `b`.
pub fn last_name(expr: &Expr) -> Option<&str> {
    let member = match expr.unwrap_parens() {
        Expr::Ident(name) => return Some(&name.sym),
        Expr::Member(member) => member,
        Expr::OptChain(chain) => chain.base.as_member()?,
        _ => return None,
    };
    Some(&member.prop.as_ident()?.sym)
}

/// What one function does, apart from the functions inside it.
#[derive(Default)]
struct BodySummary {
    this: Option<Span>,
    bare_return: Option<Span>,
    returns_value: bool,
}

impl Visit for BodySummary {
    fn visit_function(&mut self, _: &Function) {}

    fn visit_class(&mut self, _: &Class) {}

    fn visit_getter_prop(&mut self, _: &GetterProp) {}

    fn visit_setter_prop(&mut self, _: &SetterProp) {}

    /// An arrow function shares `this`, but its `return` statements are its own.
    fn visit_arrow_expr(&mut self, arrow: &ArrowExpr) {
        let mut inner = Self::default();
        arrow.visit_children_with(&mut inner);
        self.this = self.this.or(inner.this);
    }

    fn visit_this_expr(&mut self, this: &ThisExpr) {
        self.this.get_or_insert(this.span);
    }

    fn visit_return_stmt(&mut self, statement: &ReturnStmt) {
        match &statement.arg {
            Some(value) if !value.is_ident_ref_to("undefined") => self.returns_value = true,
            _ => self.bare_return = self.bare_return.or(Some(statement.span)),
        }
        statement.visit_children_with(self);
    }
}

/// The text of the strings in some code, in lower case.
#[derive(Default)]
struct StringContents(String);

impl Visit for StringContents {
    fn visit_str(&mut self, text: &Str) {
        self.0
            .push_str(&text.value.to_string_lossy().to_lowercase());
    }

    fn visit_tpl_element(&mut self, text: &TplElement) {
        self.0.push_str(&text.raw.to_lowercase());
    }
}
