//! Finds out what a module needs from the function that will wrap it.

use deno_ast::swc::ast::*;
use deno_ast::swc::common::SyntaxContext;
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

#[derive(Default)]
pub struct Needs {
    /// Whether the module has a top-level `await`.
    pub awaits: bool,
    /// Whether the module may use `require` or `module`, which take milliseconds to set up.
    pub uses_commonjs: bool,
}

pub fn scan(script: &Script, unresolved: SyntaxContext) -> Needs {
    let mut scanner = Scanner {
        needs: Needs::default(),
        unresolved,
        function_depth: 0,
    };
    script.visit_with(&mut scanner);
    scanner.needs
}

struct Scanner {
    needs: Needs,
    unresolved: SyntaxContext,
    function_depth: usize,
}

impl Scanner {
    fn in_function(&mut self, node: &impl VisitWith<Self>) {
        self.function_depth += 1;
        node.visit_children_with(self);
        self.function_depth -= 1;
    }

    fn may_await(&mut self, node: &impl VisitWith<Self>, awaits: bool) {
        self.needs.awaits |= awaits && self.function_depth == 0;
        node.visit_children_with(self);
    }
}

impl Visit for Scanner {
    fn visit_ident(&mut self, ident: &Ident) {
        // `eval("require")` is how code hides from bundlers.
        self.needs.uses_commonjs |=
            ident.ctxt == self.unresolved && matches!(&*ident.sym, "require" | "module" | "eval");
    }

    fn visit_function(&mut self, node: &Function) {
        self.in_function(node);
    }

    fn visit_arrow_expr(&mut self, node: &ArrowExpr) {
        self.in_function(node);
    }

    fn visit_await_expr(&mut self, node: &AwaitExpr) {
        self.may_await(node, true);
    }

    fn visit_for_of_stmt(&mut self, node: &ForOfStmt) {
        self.may_await(node, node.is_await);
    }

    fn visit_using_decl(&mut self, node: &UsingDecl) {
        self.may_await(node, node.is_await);
    }
}
