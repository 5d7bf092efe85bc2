//! Finds the statements, functions and branches of a script, for coverage.

use clinch_base::protocol::coverage::PointKind;
use deno_ast::swc::ast::*;
use deno_ast::swc::ecma_visit::{Visit, VisitWith};
use deno_ast::{ParsedSource, SourcePos, SourceRangedForSpanned, StartSourcePos};

/// Its places are offsets in bytes.
pub struct Probe {
    pub kind: PointKind,
    /// Where it is shown.
    pub place: usize,
    /// It has run as often as the code here,
    pub counted_at: usize,
    /// less the code here. A missing `else` has no code of its own.
    pub less: Option<usize>,
}

pub fn probes(parsed: &ParsedSource) -> Vec<Probe> {
    let mut finder = Finder {
        start: parsed.range().start,
        name: None,
        found: Vec::new(),
    };
    parsed.program().visit_with(&mut finder);
    finder.found
}

struct Finder {
    start: StartSourcePos,
    /// What the next function is called, and where that is written.
    name: Option<(String, SourcePos)>,
    found: Vec<Probe>,
}

impl Finder {
    fn add(
        &mut self,
        kind: PointKind,
        place: SourcePos,
        counted_at: SourcePos,
        less: Option<SourcePos>,
    ) {
        let offset = |at: SourcePos| at.as_byte_index(self.start);
        self.found.push(Probe {
            kind,
            place: offset(place),
            counted_at: offset(counted_at),
            less: less.map(offset),
        });
    }

    /// A source map has a name's place, and not that of a body's brace.
    fn add_function(&mut self, start: SourcePos, body: SourcePos) {
        let (name, place) = self.name.take().unwrap_or((String::new(), start));
        self.add(PointKind::Function(name), place, body, None);
    }

    /// A choice at `place` between the code at `taken` and `other`, which may be to do nothing.
    fn add_choice(&mut self, place: SourcePos, taken: SourcePos, other: Option<SourcePos>) {
        self.add(PointKind::Branch(0), place, taken, None);
        let less = other.is_none().then_some(taken);
        self.add(PointKind::Branch(1), place, other.unwrap_or(place), less);
    }

    fn name_next(&mut self, key: &PropName) {
        self.name = (key.as_ident()).map(|name| (name.sym.to_string(), name.start()));
    }
}

impl Visit for Finder {
    fn visit_stmt(&mut self, statement: &Stmt) {
        self.name = None;
        // Declaring a function runs none of it, and a directive is no code.
        let does_work = match statement {
            Stmt::Block(_) | Stmt::Empty(_) | Stmt::Decl(Decl::Fn(_)) => false,
            Stmt::Expr(it) => !it.expr.is_lit(),
            _ => true,
        };
        if does_work {
            let at = statement.start();
            self.add(PointKind::Statement, at, at, None);
        }
        statement.visit_children_with(self);
    }

    fn visit_function(&mut self, function: &Function) {
        if let Some(body) = &function.body {
            self.add_function(function.start(), body.start());
        }
        function.visit_children_with(self);
    }

    fn visit_arrow_expr(&mut self, arrow: &ArrowExpr) {
        let (place, body) = (arrow.start(), arrow.body.start());
        self.add_function(place, place);
        // A lone name may be the getter of an export, which the linker has made.
        if matches!(&*arrow.body, BlockStmtOrExpr::Expr(it) if !it.is_ident()) {
            self.add(PointKind::Statement, body, place, None);
        }
        arrow.visit_children_with(self);
    }

    fn visit_constructor(&mut self, constructor: &Constructor) {
        if let Some(body) = &constructor.body {
            self.name_next(&constructor.key);
            self.add_function(body.start(), body.start());
        }
        constructor.visit_children_with(self);
    }

    fn visit_prop_name(&mut self, key: &PropName) {
        key.visit_children_with(self);
        self.name_next(key);
    }

    fn visit_ident(&mut self, name: &Ident) {
        self.name = Some((name.sym.to_string(), name.start()));
    }

    /// Only a function that comes straight after a name is called by it.
    fn visit_expr(&mut self, expression: &Expr) {
        if !matches!(expression, Expr::Arrow(_) | Expr::Fn(_)) {
            self.name = None;
        }
        expression.visit_children_with(self);
        self.name = None;
    }

    fn visit_if_stmt(&mut self, choice: &IfStmt) {
        let other = choice.alt.as_ref().map(|it| it.start());
        self.add_choice(choice.start(), choice.cons.start(), other);
        choice.visit_children_with(self);
    }

    fn visit_cond_expr(&mut self, choice: &CondExpr) {
        let (taken, other) = (choice.cons.start(), choice.alt.start());
        self.add(PointKind::Branch(0), taken, taken, None);
        self.add(PointKind::Branch(1), taken, other, None);
        choice.visit_children_with(self);
    }

    fn visit_bin_expr(&mut self, operation: &BinExpr) {
        if operation.op.may_short_circuit() {
            let right = operation.right.start();
            self.add(PointKind::Branch(0), right, right, None);
        }
        operation.visit_children_with(self);
    }

    fn visit_switch_stmt(&mut self, choice: &SwitchStmt) {
        for (index, case) in choice.cases.iter().enumerate() {
            if let Some(first) = case.cons.first() {
                self.add(
                    PointKind::Branch(index),
                    choice.start(),
                    first.start(),
                    None,
                );
            }
        }
        choice.visit_children_with(self);
    }
}
