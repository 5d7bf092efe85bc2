//! The functions that a module declares at its top level.

use std::collections::{HashMap, HashSet};

use deno_ast::swc::ast::*;
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

/// In a bundle, a handler reaches far more, and most are its dependencies'.
const MAX_HELPERS: usize = 30;

pub struct Functions<'a>(HashMap<Id, Declared<'a>>);

#[derive(Clone, Copy)]
enum Declared<'a> {
    Function(&'a Function),
    Arrow(&'a ArrowExpr),
}

impl<'a> Functions<'a> {
    pub fn of(module: &'a Module) -> Self {
        let mut all = HashMap::new();
        for item in &module.body {
            let declaration = match item {
                ModuleItem::ModuleDecl(ModuleDecl::ExportDecl(export)) => &export.decl,
                ModuleItem::Stmt(Stmt::Decl(declaration)) => declaration,
                _ => continue,
            };
            match declaration {
                Decl::Fn(it) => all.extend([(it.ident.to_id(), Declared::Function(&it.function))]),
                Decl::Var(it) if it.kind == VarDeclKind::Const => {
                    all.extend(it.decls.iter().filter_map(|variable| {
                        let function = Declared::of(variable.init.as_deref()?)?;
                        Some((variable.name.as_ident()?.to_id(), function))
                    }))
                }
                _ => {}
            }
        }
        Self(all)
    }

    /// Whether this is an `async` function, or the name of one.
    pub fn is_async(&self, expr: &Expr) -> bool {
        let named = || self.0.get(&expr.as_ident()?.to_id()).copied();
        match Declared::of(expr).or_else(named) {
            Some(Declared::Function(function)) => function.is_async,
            Some(Declared::Arrow(arrow)) => arrow.is_async,
            None => false,
        }
    }

    /// Visits those that `handler` names, and those that they name in turn.
    pub fn visit_helpers(&self, handler: &Prop, visitor: &mut impl Visit) {
        let (mut names, mut seen) = (Names::default(), HashSet::new());
        handler.visit_with(&mut names);
        while let Some(name) = names.0.pop().filter(|_| seen.len() < MAX_HELPERS) {
            if let Some(function) = self.0.get(&name).filter(|_| seen.insert(name)) {
                function.visit_with(&mut names);
                function.visit_with(visitor);
            }
        }
    }
}

impl<'a> Declared<'a> {
    fn of(expr: &'a Expr) -> Option<Self> {
        match expr.unwrap_parens() {
            Expr::Fn(it) => Some(Self::Function(&it.function)),
            Expr::Arrow(arrow) => Some(Self::Arrow(arrow)),
            _ => None,
        }
    }

    fn visit_with(self, visitor: &mut impl Visit) {
        match self {
            Self::Function(function) => function.visit_with(visitor),
            Self::Arrow(arrow) => arrow.visit_with(visitor),
        }
    }
}

#[derive(Default)]
struct Names(Vec<Id>);

impl Visit for Names {
    fn visit_ident(&mut self, name: &Ident) {
        self.0.push(name.to_id());
    }
}
