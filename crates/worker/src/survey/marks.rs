//! Where each property of an object is written, so that a fault in a value can be given a line.

use clinch_base::protocol::Hook;
use clinch_base::protocol::facts::{Mark, Return};
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::declarations::Declarations;
use super::exits::Exits;
use super::literals::{name_of, text_of};
use super::sites::offsets;

/// A bundle may have far more properties than this, most of them in its dependencies.
const MAX_MARKS: usize = 50_000;
const HANDLERS: [&str; 4] = ["build", "content", "execute", "handler"];

/// Lists the module's properties, and gives the offset at which the plugin is exported.
pub fn of(module: &Module, declared: &Declarations) -> (Vec<Mark>, Option<usize>) {
    let mut marker = Marker {
        declared,
        marks: Vec::new(),
        commonjs_export: None,
    };
    module.visit_with(&mut marker);
    let exports = module
        .body
        .iter()
        .filter_map(ModuleItem::as_module_decl)
        .filter(|item| !item.is_import());
    let is_default =
        |item: &&ModuleDecl| item.is_export_default_decl() || item.is_export_default_expr();
    let export = exports
        .clone()
        .find(is_default)
        .map(Spanned::span)
        .or(marker.commonjs_export);
    let export = export.or_else(|| exports.map(Spanned::span).find(|span| !span.is_dummy()));
    (marker.marks, export.map(|span| offsets(span).start))
}

struct Marker<'a> {
    declared: &'a Declarations<'a>,
    marks: Vec<Mark>,
    commonjs_export: Option<Span>,
}

impl Marker<'_> {
    fn mark(&mut self, key: &str, value: Option<&Expr>, span: Span, object: Span, exits: Exits) {
        if self.marks.len() < MAX_MARKS && !span.is_dummy() {
            let value = value
                .and_then(text_of)
                .filter(|text| text.len() < 256)
                .map(str::to_owned);
            self.marks.push(Mark {
                key: key.to_owned(),
                value,
                span: offsets(span),
                object: offsets(object),
                returns: Vec::from_iter(exits.results.into_iter().map(|(span, value)| Return {
                    offset: offsets(span).start,
                    value,
                })),
            });
        }
    }
}

impl Visit for Marker<'_> {
    fn visit_object_lit(&mut self, object: &ObjectLit) {
        for property in object.props.iter().filter_map(PropOrSpread::as_prop) {
            let Some(key) = name_of(property) else {
                continue;
            };
            let value = property.as_key_value().map(|item| &*item.value);
            let is_handler = HANDLERS.contains(&key) || Hook::named(key).is_some();
            let handler = self.declared.handler(property).filter(|_| is_handler);
            let span = match handler.is_some() || key == "inputSchema" {
                true => self.declared.definition(property),
                false => property.span(),
            };
            let exits = handler.map(Exits::of).unwrap_or_default();
            self.mark(key, value, span, object.span, exits);
            let items = value
                .and_then(Expr::as_array)
                .into_iter()
                .flat_map(|list| list.elems.iter().flatten());
            for item in items.filter(|item| text_of(&item.expr).is_some()) {
                self.mark(
                    key,
                    Some(&item.expr),
                    item.expr.span(),
                    object.span,
                    Exits::default(),
                );
            }
        }
        object.visit_children_with(self);
    }

    fn visit_assign_expr(&mut self, assignment: &AssignExpr) {
        let target = assignment
            .left
            .as_simple()
            .and_then(SimpleAssignTarget::as_member);
        if target.is_some_and(|target| {
            target.obj.is_ident_ref_to("module") || target.obj.is_ident_ref_to("exports")
        }) {
            self.commonjs_export = Some(assignment.span);
        }
        assignment.visit_children_with(self);
    }
}
