//! Finds what a tool, a command or a hook would do wrong under Cline once it is called.

use std::collections::HashMap;
use std::mem::replace;

use clinch_base::protocol::Hook;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::declarations::{Callable, Declarations};
use super::exits::Exits;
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

pub fn of(module: &Module, declared: &Declarations) -> Vec<Site> {
    let mut finder = Finder {
        declared,
        sites: Vec::new(),
        handler: None,
        registered: None,
        is_in_command: false,
        methods: HashMap::new(),
    };
    module.visit_with(&mut finder);
    finder.sites
}

struct Finder<'a> {
    declared: &'a Declarations<'a>,
    sites: Vec<Site>,
    /// The name of the handler that is being read.
    handler: Option<String>,
    /// The object that was last seen being given to a `register` call.
    registered: Option<Span>,
    /// Whether that call is `registerCommand`.
    is_in_command: bool,
    /// Where each method of the last class that was seen uses `this`, unless something rebinds it.
    methods: HashMap<String, Span>,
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
    fn check_setup(&mut self, setup: Callable) {
        for (span, result) in Exits::of(setup).results {
            let mut keys = ["commands", "hooks", "rules", "tools"].into_iter();
            if let Some(key) = keys.find(|key| result.get(key).is_some()) {
                let message = format!("Cline ignores the `{key}` that `setup` returns");
                let help = "register it through the first argument of `setup`; hooks go in the plugin's `hooks`";
                self.note(span, Code::IgnoredResult, message, help);
            }
        }
    }

    fn check(&mut self, name: &str, at: Span, function: Callable) {
        if let Some(body) = function.body() {
            self.check_handler(name, at, body, matches!(function, Callable::Function(_)));
        }
        if Hook::named(name).is_some() || name == "build" {
            let found = hook_bodies::check(Hook::named(name), function, self.declared);
            let site = |(span, finding)| Site::certain(span, SiteKind::Fault(finding));
            self.sites.extend(found.into_iter().map(site));
        }
        if let Some(Pat::Object(fields)) = function.first_parameter()
            && name == "handler"
            && self.is_in_command
        {
            let message = "a command is given a string, which has no such fields";
            let help = "take the text after the command's name as the first parameter";
            self.note(fields.span, Code::AbsentField, message, help);
        }
    }

    /// Finds a handler that is a method of the class around it, taken off its object.
    fn check_method(&mut self, name: &str, property: &Prop) {
        let member = property.as_key_value().and_then(|it| it.value.as_member());
        let method = member
            .filter(|it| it.obj.is_this())
            .and_then(|it| it.prop.as_ident());
        if let Some(span) = method.and_then(|it| self.methods.get(&*it.sym)) {
            let message = format!("`this` is undefined when Cline calls `{name}`");
            self.note(
                *span,
                Code::UnboundThis,
                message,
                "bind the method, or make it an arrow function",
            );
        }
    }

    /// `at` is where it is written, and `has_own_this` is false for an arrow function.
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
            if let Some(("setup", setup)) = named.filter(|_| has("manifest"))
                && let Some(setup) = self.declared.handler(setup)
            {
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
            if let Some(function) = self.declared.handler(property) {
                self.check(name, self.declared.definition(property), function);
            }
            self.check_method(name, property);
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
        let outer = replace(&mut self.is_in_command, method == Some("registerCommand"));
        call.args.visit_with(self);
        self.is_in_command = outer;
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
        let uses_this = |method: &ClassMethod| {
            let mut seen = BodySummary::default();
            method.function.body.visit_with(&mut seen);
            Some((key_of(&method.key)?.to_owned(), seen.this?))
        };
        let methods = class.body.iter().filter_map(ClassMember::as_method);
        self.methods = methods
            .filter(|it| it.kind == MethodKind::Method)
            .filter_map(uses_this)
            .collect();
        class.visit_children_with(self);
    }

    fn visit_assign_expr(&mut self, assignment: &AssignExpr) {
        let target = assignment.left.as_simple().and_then(|it| it.as_member());
        if let Some(name) = target.and_then(|it| it.prop.as_ident()) {
            self.methods.remove(&*name.sym);
        }
        assignment.visit_children_with(self);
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
