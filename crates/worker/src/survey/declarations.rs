//! The functions and objects that a module declares at its top level, so that a handler or a
//! schema that is given by name can be read like one that is written in place.

use std::collections::{HashMap, HashSet};

use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, Spanned};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

/// In a bundle, a handler reaches far more, and most are its dependencies'.
const MAX_HELPERS: usize = 30;

#[derive(Default)]
pub struct Declarations<'a> {
    functions: HashMap<Id, Callable<'a>>,
    objects: HashMap<Id, Span>,
}

#[derive(Clone, Copy)]
pub enum Callable<'a> {
    Function(&'a Function),
    Arrow(&'a ArrowExpr),
}

impl<'a> Declarations<'a> {
    pub fn of(module: &'a Module) -> Self {
        let mut all = Self::default();
        for item in &module.body {
            match item {
                ModuleItem::ModuleDecl(ModuleDecl::ExportDecl(export)) => all.add(&export.decl),
                ModuleItem::Stmt(Stmt::Decl(declaration)) => all.add(declaration),
                _ => {}
            }
        }
        all
    }

    fn add(&mut self, declaration: &'a Decl) {
        if let Decl::Fn(it) = declaration {
            (self.functions).insert(it.ident.to_id(), Callable::Function(&it.function));
        }
        let constants = declaration.as_var();
        let constants = constants.filter(|it| it.kind == VarDeclKind::Const);
        for constant in constants.iter().flat_map(|it| &it.decls) {
            if let Some((name, value)) = constant.name.as_ident().zip(constant.init.as_deref()) {
                (self.objects).extend(value.as_object().map(|it| (name.to_id(), it.span)));
                (self.functions).extend(Callable::of(value).map(|it| (name.to_id(), it)));
            }
        }
    }

    /// The function that is written here, or is named.
    pub fn function(&self, expr: &'a Expr) -> Option<Callable<'a>> {
        Callable::of(expr).or_else(|| self.functions.get(&expr.as_ident()?.to_id()).copied())
    }

    pub fn handler(&self, property: &'a Prop) -> Option<Callable<'a>> {
        match property {
            Prop::Method(method) => Some(Callable::Function(&method.function)),
            Prop::KeyValue(item) => self.function(&item.value),
            Prop::Shorthand(name) => self.functions.get(&name.to_id()).copied(),
            _ => None,
        }
    }

    /// Where a property's value is written.
    pub fn definition(&self, property: &Prop) -> Span {
        let name = match property {
            Prop::KeyValue(item) => item.value.as_ident(),
            Prop::Shorthand(name) => Some(name),
            _ => None,
        };
        let declared = name.map(Ident::to_id).and_then(|name| {
            let function = self.functions.get(&name).map(|it| it.span());
            function.or_else(|| self.objects.get(&name).copied())
        });
        declared.unwrap_or_else(|| property.span())
    }

    pub fn async_names(&self) -> HashSet<String> {
        let all = self.functions.iter().filter(|(_, it)| it.is_async());
        all.map(|((name, _), _)| name.to_string()).collect()
    }

    /// Visits the functions that `handler` names, and those that they name in turn.
    pub fn visit_helpers(&self, handler: Callable, visitor: &mut impl Visit) {
        let (mut names, mut seen) = (Names::default(), HashSet::new());
        handler.visit_with(&mut names);
        while let Some(name) = names.0.pop().filter(|_| seen.len() < MAX_HELPERS) {
            if let Some(function) = self.functions.get(&name).filter(|_| seen.insert(name)) {
                function.visit_with(&mut names);
                function.visit_with(visitor);
            }
        }
    }
}

impl<'a> Callable<'a> {
    pub fn of(expr: &'a Expr) -> Option<Self> {
        match expr.unwrap_parens() {
            Expr::Fn(it) => Some(Self::Function(&it.function)),
            Expr::Arrow(arrow) => Some(Self::Arrow(arrow)),
            _ => None,
        }
    }

    fn span(self) -> Span {
        match self {
            Self::Function(function) => function.span,
            Self::Arrow(arrow) => arrow.span,
        }
    }

    pub fn is_async(self) -> bool {
        match self {
            Self::Function(function) => function.is_async,
            Self::Arrow(arrow) => arrow.is_async,
        }
    }

    /// A short arrow function has none.
    pub fn body(self) -> Option<&'a BlockStmt> {
        match self {
            Self::Function(function) => function.body.as_ref(),
            Self::Arrow(arrow) => arrow.body.as_block_stmt(),
        }
    }

    pub fn first_parameter(self) -> Option<&'a Pat> {
        match self {
            Self::Function(function) => Some(&function.params.first()?.pat),
            Self::Arrow(arrow) => arrow.params.first(),
        }
    }

    pub fn visit_with(self, visitor: &mut impl Visit) {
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
