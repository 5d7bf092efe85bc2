//! What the names in a module stand for, where that is another module or one of its exports.

use std::collections::HashMap;

use deno_ast::swc::ast::*;
use deno_ast::swc::common::SyntaxContext;

use super::literals::{key_of, text_of};
use super::sites::{IMPORT_META, ImportKind, Origin, Reference};

/// The path of a reference to what `createRequire` returns.
const CREATED_REQUIRE: [&str; 2] = ["createRequire", "()"];

pub struct Scope {
    /// The syntax context of the names that the module does not declare.
    unresolved: SyntaxContext,
    bindings: HashMap<Id, Reference>,
    /// The variables that hold a path made from a member of `import.meta`.
    paths: HashMap<Id, Reference>,
}

impl Scope {
    pub fn new(unresolved: SyntaxContext) -> Self {
        Self {
            unresolved,
            bindings: HashMap::new(),
            paths: HashMap::new(),
        }
    }

    pub fn bind_import(&mut self, import: &ImportDecl, specifier: &str) {
        for item in &import.specifiers {
            let module = Reference::whole(specifier, Origin::Statement);
            let reference = match item {
                ImportSpecifier::Namespace(_) => module,
                ImportSpecifier::Default(_) => module.member("default"),
                ImportSpecifier::Named(named) => match &named.imported {
                    Some(name) => module.member(&name.atom()),
                    None => module.member(&named.local.sym),
                },
            };
            self.bindings.insert(item.local().to_id(), reference);
        }
    }

    pub fn bind_variable(&mut self, name: &Pat, value: &Expr) {
        if let Some(reference) = self.reference(value) {
            self.bind(name, reference);
        } else if let (Pat::Ident(name), Some(base)) = (name, self.base_of_path(value)) {
            self.paths.insert(name.to_id(), base);
        }
    }

    pub fn bind(&mut self, pattern: &Pat, reference: Reference) {
        match pattern {
            Pat::Ident(name) => {
                self.bindings.insert(name.to_id(), reference);
            }
            Pat::Object(pattern) => {
                for field in &pattern.props {
                    match field {
                        ObjectPatProp::Assign(field) if field.value.is_none() => {
                            let member = reference.clone().member(&field.key.sym);
                            self.bindings.insert(field.key.to_id(), member);
                        }
                        ObjectPatProp::KeyValue(field) => {
                            if let Some(key) = key_of(&field.key) {
                                self.bind(&field.value, reference.clone().member(key));
                            }
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// A variable that is assigned to may hold anything from then on.
    pub fn forget(&mut self, name: &Ident) {
        self.bindings.remove(&name.to_id());
        self.paths.remove(&name.to_id());
    }

    pub fn is_global(&self, expr: &Expr, name: &str) -> bool {
        (expr.unwrap_parens().as_ident())
            .is_some_and(|ident| ident.ctxt == self.unresolved && ident.sym == name)
    }

    /// The `a` of `globalThis.a`.
    pub fn global_property<'a>(&self, expr: &'a Expr) -> Option<&'a str> {
        self.property_of_global(expr.unwrap_parens().as_member()?)
    }

    pub fn property_of_global<'a>(&self, member: &'a MemberExpr) -> Option<&'a str> {
        let name = &member.prop.as_ident()?.sym;
        (self.is_global(&member.obj, "globalThis") || self.is_global(&member.obj, "global"))
            .then_some(name)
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

    /// What a call of `import()` resolves to.
    pub fn promised(&self, expr: &Expr) -> Option<Reference> {
        match self.load(expr.unwrap_parens().as_call()?)? {
            (specifier, ImportKind::Dynamic) => {
                Some(Reference::whole(specifier, Origin::Expression))
            }
            _ => None,
        }
    }

    pub fn reference(&self, expr: &Expr) -> Option<Reference> {
        let whole = |specifier: &str| Reference::whole(specifier, Origin::Direct);
        let member = |member: &MemberExpr| {
            let name = member.prop.as_ident()?;
            Some(self.reference(&member.obj)?.member(&name.sym))
        };
        match expr.unwrap_parens() {
            expr if self.is_global(expr, "process") => Some(whole("node:process")),
            Expr::MetaProp(meta) if meta.kind == MetaPropKind::ImportMeta => {
                Some(whole(IMPORT_META))
            }
            Expr::Ident(name) => self.bindings.get(&name.to_id()).cloned(),
            Expr::Member(read) => member(read),
            Expr::OptChain(chain) => member(chain.base.as_member()?),
            Expr::Await(awaited) => self.promised(&awaited.arg),
            Expr::Call(call) => {
                let callee = call.callee.as_expr()?;
                if self.is_global(callee, "require") {
                    return Some(whole(text_of(&call.args.first()?.expr)?));
                }
                let is_maker = |maker: &Reference| maker.name() == Some(CREATED_REQUIRE[0]);
                Some(
                    self.reference(callee)
                        .filter(is_maker)?
                        .member(CREATED_REQUIRE[1]),
                )
            }
            _ => None,
        }
    }

    /// The member of `import.meta` that a path starts with.
    pub fn base_of_path(&self, expr: &Expr) -> Option<Reference> {
        if let Some(reference) = self.reference(expr) {
            return (reference.specifier == IMPORT_META).then_some(reference);
        }
        match expr.unwrap_parens() {
            Expr::Ident(name) => self.paths.get(&name.to_id()).cloned(),
            Expr::Bin(sum) if sum.op == BinaryOp::Add => self.base_of_path(&sum.left),
            Expr::Tpl(template) if template.quasis.first()?.raw.is_empty() => {
                self.base_of_path(template.exprs.first()?)
            }
            Expr::Call(call) if self.reference(call.callee.as_expr()?)?.module() == "path" => {
                self.base_of_path(&call.args.first()?.expr)
            }
            _ => None,
        }
    }
}
