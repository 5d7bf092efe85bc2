//! Reads the names and strings that are written out in the source.

use deno_ast::swc::ast::{Expr, KeyValueProp, Lit, MethodProp, ObjectLit, Prop, PropName};

pub fn key_of(name: &PropName) -> Option<&str> {
    match name {
        PropName::Ident(name) => Some(&name.sym),
        PropName::Str(name) => name.value.as_str(),
        _ => None,
    }
}

/// Gives the value of a string literal, or of a template with no substitutions.
pub fn text_of(expr: &Expr) -> Option<&str> {
    match expr.unwrap_parens() {
        Expr::Lit(Lit::Str(text)) => text.value.as_str(),
        Expr::Tpl(template) if template.exprs.is_empty() => Some(&template.quasis.first()?.raw),
        _ => None,
    }
}

pub fn name_of(property: &Prop) -> Option<&str> {
    match property {
        Prop::KeyValue(KeyValueProp { key, .. }) | Prop::Method(MethodProp { key, .. }) => {
            key_of(key)
        }
        Prop::Shorthand(name) => Some(&name.sym),
        _ => None,
    }
}

pub fn has_property(object: &ObjectLit, name: &str) -> bool {
    object
        .props
        .iter()
        .filter_map(|item| name_of(item.as_prop()?))
        .any(|own| own == name)
}
