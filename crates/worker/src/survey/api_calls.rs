//! Finds what a plugin hands to Cline's API in vain, on paths that no made-up call may reach.

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::handlers::last_name;
use super::literals::{has_property, key_of, text_of};
use super::sites::{Site, SiteKind};

/// The events that put a prompt before the model.
const PROMPTS: [&str; 2] = ["queue_message", "steer_message"];

pub fn of(module: &Module) -> Vec<Site> {
    let mut finder = Finder::default();
    module.visit_with(&mut finder);
    finder.0
}

#[derive(Default)]
struct Finder(Vec<Site>);

impl Finder {
    fn note(&mut self, span: Span, code: Code, message: String, help: impl Into<String>) {
        let finding = Finding::new(code, message, help);
        self.0.push(Site::certain(span, SiteKind::Fault(finding)));
    }

    fn check_call(&mut self, callee: &Expr, arguments: &[ExprOrSpread]) -> Option<()> {
        let name = arguments
            .first()
            .filter(|_| last_name(callee) == Some("emitEvent"))?;
        let text = text_of(&name.expr)?;
        let bare = |name: &str| name.to_lowercase().replace(['_', '-'], "");
        let event = PROMPTS.into_iter().find(|it| bare(it) == bare(text))?;
        if event != text {
            let message = format!("Cline does nothing for an event named {text:?}");
            self.note(
                name.span(),
                Code::UnknownName,
                message,
                format!("write {event:?}"),
            );
        }
        let payload = arguments.get(1)?.expr.unwrap_parens();
        let lacks_prompt = match payload {
            Expr::Object(it) => {
                !has_property(it, "prompt") && it.props.iter().all(|it| it.is_prop())
            }
            other => other.is_lit() || other.is_tpl(),
        };
        let message = format!("Cline drops a {event:?} event that has no `prompt`");
        let help = "give it an object with the text under that name";
        lacks_prompt.then(|| self.note(payload.span(), Code::IgnoredField, message, help))
    }
}

impl Visit for Finder {
    fn visit_call_expr(&mut self, call: &CallExpr) {
        (call.callee.as_expr()).and_then(|callee| self.check_call(callee, &call.args));
        call.visit_children_with(self);
    }

    fn visit_opt_call(&mut self, call: &OptCall) {
        self.check_call(&call.callee, &call.args);
        call.visit_children_with(self);
    }

    fn visit_key_value_prop(&mut self, property: &KeyValueProp) {
        if let Some(key @ ("modelIds" | "providerIds")) = key_of(&property.key) {
            let items = property
                .value
                .as_array()
                .into_iter()
                .flat_map(|it| &it.elems);
            let mut patterns = items
                .flatten()
                .filter(|it| text_of(&it.expr).is_some_and(|it| it.contains('*')));
            if let Some(pattern) = patterns.next() {
                let message =
                    format!("Cline takes no patterns in `{key}`, so this matches nothing");
                self.note(
                    pattern.span(),
                    Code::UnknownName,
                    message,
                    "list each id in full",
                );
            }
        }
        property.visit_children_with(self);
    }
}
