//! What the names in a module stand for, where that is another module or one of its exports.

use std::collections::HashMap;

use deno_ast::swc::ast::*;
use deno_ast::swc::common::SyntaxContext;

use super::literals::text_of;
use super::sites::{ImportKind, Reference};

/// The path of a reference to what `createRequire` returns.
const CREATED_REQUIRE: [&str; 2] = ["createRequire", "()"];

pub struct Scope {
    /// The syntax context of the names that the module does not declare.
    unresolved: SyntaxContext,
    bindings: HashMap<Id, Reference>,
}

impl Scope {
    pub fn new(unresolved: SyntaxContext) -> Self {
        Self {
            unresolved,
            bindings: HashMap::new(),
        }
    }

    pub fn bind_import(&mut self, import: &ImportDecl, specifier: &str) {
        for item in &import.specifiers {
            let name = match item {
                ImportSpecifier::Namespace(_) => None,
                ImportSpecifier::Default(_) => Some("default".to_owned()),
                ImportSpecifier::Named(named) => Some(match &named.imported {
                    Some(name) => name.atom().to_string(),
                    None => named.local.sym.to_string(),
                }),
            };
            let reference = Reference {
                specifier: specifier.to_owned(),
                path: name.into_iter().collect(),
                is_imported: true,
            };
            self.bindings.insert(item.local().to_id(), reference);
        }
    }

    /// Only what comes straight from `require` or `createRequire` is followed.
    pub fn bind_variable(&mut self, variable: &VarDeclarator) {
        let call = variable.init.as_deref().filter(|value| value.is_call());
        let Some(reference) = call.and_then(|call| self.reference(call)) else {
            return;
        };
        match &variable.name {
            Pat::Ident(name) => {
                self.bindings.insert(name.to_id(), reference);
            }
            Pat::Object(pattern) => {
                let fields = pattern.props.iter().filter_map(ObjectPatProp::as_assign);
                for field in fields.filter(|field| field.value.is_none()) {
                    let mut member = reference.clone();
                    member.path.push(field.key.sym.to_string());
                    self.bindings.insert(field.key.to_id(), member);
                }
            }
            _ => {}
        }
    }

    pub fn is_global(&self, expr: &Expr, name: &str) -> bool {
        expr.as_ident()
            .is_some_and(|ident| ident.ctxt == self.unresolved && ident.sym == name)
    }

    /// Gives the specifier, if the call imports or requires one.
    pub fn load<'a>(&self, call: &'a CallExpr) -> Option<(&'a str, ImportKind)> {
        let how = match &call.callee {
            Callee::Import(_) => ImportKind::Dynamic,
            Callee::Expr(callee) if self.is_global(callee, "require") => ImportKind::Require,
            Callee::Expr(callee)
                if self.reference(callee).is_some_and(|found| {
                    found.path.ends_with(&CREATED_REQUIRE.map(str::to_owned))
                }) =>
            {
                ImportKind::CreatedRequire
            }
            _ => return None,
        };
        Some((text_of(&call.args.first()?.expr)?, how))
    }

    pub fn reference(&self, expr: &Expr) -> Option<Reference> {
        let whole = |specifier: &str| Reference {
            specifier: specifier.to_owned(),
            path: Vec::new(),
            is_imported: false,
        };
        match expr.unwrap_parens() {
            expr if self.is_global(expr, "process") => Some(whole("node:process")),
            Expr::Ident(name) => self.bindings.get(&name.to_id()).cloned(),
            Expr::Member(member) => {
                let name = member.prop.as_ident()?;
                let mut reference = self.reference(&member.obj)?;
                reference.path.push(name.sym.to_string());
                Some(reference)
            }
            Expr::Call(call) => {
                let callee = call.callee.as_expr()?;
                if self.is_global(callee, "require") {
                    return Some(whole(text_of(&call.args.first()?.expr)?));
                }
                let mut maker = self.reference(callee).filter(|maker| {
                    maker
                        .path
                        .last()
                        .is_some_and(|name| name == CREATED_REQUIRE[0])
                })?;
                maker.path.push(CREATED_REQUIRE[1].to_owned());
                Some(maker)
            }
            _ => None,
        }
    }
}
