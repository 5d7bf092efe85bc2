//! Rewrites the expressions that only mean something in a module: uses of imported names,
//! `import.meta` and `import()`.

use std::collections::HashMap;

use deno_ast::swc::ast::*;
use deno_ast::swc::atoms::Atom;
use deno_ast::swc::common::{BytePos, Span, Spanned, SyntaxContext};
use deno_ast::swc::ecma_visit::{VisitMut, VisitMutWith};
use deno_ast::swc::utils::ExprFactory;

use super::context::context_member;

/// What an imported name stands for.
pub struct Imported {
    /// The variable that holds the namespace.
    pub module: Ident,
    /// The export's name, or `None` for the namespace itself.
    pub name: Option<Atom>,
}

impl Imported {
    pub fn read(&self, span: Span) -> Expr {
        let module = Ident {
            span,
            ..self.module.clone()
        };
        match &self.name {
            None => module.into(),
            // A dot is used where possible, since V8 quotes the expression in "is not a function".
            Some(name)
                if name.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
                    && !name.is_empty() =>
            {
                module
                    .make_member(IdentName::new(name.clone(), span))
                    .into()
            }
            Some(name) => module.computed_member(name.clone()).into(),
        }
    }
}

pub struct References {
    pub imports: HashMap<Id, Imported>,
    pub unresolved: SyntaxContext,
    pub hide_commonjs: bool,
}

impl References {
    fn imported(&self, ident: &Ident) -> Option<Expr> {
        let imported = self.imports.get(&ident.to_id())?;
        Some(imported.read(ident.span))
    }

    /// An imported function is called as `(0, module.f)()`, so that it gets no `this`.
    fn visit_callee(&mut self, callee: &mut Box<Expr>) {
        let imported = callee.unwrap_parens().as_ident();
        match imported.and_then(|ident| self.imported(ident)) {
            Some(function) => {
                // V8 blames a failed call on the closing parenthesis: map that to the name's start.
                let start = callee.span_lo();
                let span = Span::new(start, start + BytePos(1));
                let zero = Number {
                    span,
                    value: 0.0,
                    raw: None,
                };
                let exprs = vec![zero.into(), function.into()];
                **callee = SeqExpr { span, exprs }.into();
            }
            None => callee.visit_mut_with(self),
        }
    }

    fn is_hidden(&self, expr: &Expr) -> bool {
        self.hide_commonjs
            && expr.as_ident().is_some_and(|ident| {
                ident.ctxt == self.unresolved && matches!(&*ident.sym, "module" | "exports")
            })
    }
}

impl VisitMut for References {
    fn visit_mut_expr(&mut self, expr: &mut Expr) {
        let replacement = match expr {
            Expr::Ident(ident) => self.imported(ident),
            Expr::MetaProp(meta) if meta.kind == MetaPropKind::ImportMeta => {
                Some(context_member("meta", meta.span).into())
            }
            Expr::Unary(unary) if unary.op == UnaryOp::TypeOf && self.is_hidden(&unary.arg) => {
                Some("undefined".into())
            }
            _ => None,
        };
        match replacement {
            Some(replacement) => *expr = replacement,
            None => expr.visit_mut_children_with(self),
        }
    }

    fn visit_mut_prop(&mut self, prop: &mut Prop) {
        if let Prop::Shorthand(ident) = prop
            && let Some(value) = self.imported(ident)
        {
            let key = PropName::Ident(ident.clone().into());
            *prop = KeyValueProp {
                key,
                value: value.into(),
            }
            .into();
        } else {
            prop.visit_mut_children_with(self);
        }
    }

    fn visit_mut_callee(&mut self, callee: &mut Callee) {
        match callee {
            Callee::Import(import) => *callee = context_member("import", import.span).as_callee(),
            Callee::Expr(expr) => self.visit_callee(expr),
            Callee::Super(_) => {}
        }
    }

    fn visit_mut_opt_call(&mut self, call: &mut OptCall) {
        self.visit_callee(&mut call.callee);
        call.args.visit_mut_with(self);
    }

    fn visit_mut_tagged_tpl(&mut self, template: &mut TaggedTpl) {
        self.visit_callee(&mut template.tag);
        template.tpl.visit_mut_with(self);
    }
}
