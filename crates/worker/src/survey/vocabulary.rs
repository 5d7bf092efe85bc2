//! Gathers the words of a module that the exercise needs: its strings, its free names, and the
//! properties that it is prepared to find absent.

use std::collections::{BTreeSet, HashMap};

use clinch_base::protocol::facts::{Literal, Vocabulary};
use deno_ast::swc::ast::*;
use deno_ast::swc::common::{Span, SyntaxContext};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::handlers::last_name;
use super::literals::key_of;
use super::sites::offsets;

/// A bundle has far more, most of them its dependencies'.
const MAX_LITERALS: usize = 2000;
const MAX_LITERAL_BYTES: usize = 300;
/// In a bundle, names such as `define` stand in code that never runs.
const MAX_UNBUNDLED_BYTES: usize = 200_000;

/// These are a module's own, or other rules judge them.
const NOT_GLOBALS: &str = "Bun Deno __dirname __filename arguments exports module require self";

pub fn of(module: &Module, unresolved: SyntaxContext) -> Vocabulary {
    let mut finder = Finder {
        unresolved,
        found: Vocabulary::default(),
        sources: HashMap::new(),
        defined: NOT_GLOBALS.split(' ').map(str::to_owned).collect(),
    };
    module.visit_with(&mut finder);
    let Finder {
        mut found,
        sources,
        defined,
        ..
    } = finder;
    for names in [&mut found.alternatives, &mut found.tested] {
        let behind = Vec::from_iter(names.iter().filter_map(|name| sources.get(name)));
        names.extend(behind.into_iter().cloned());
    }
    let is_bundle = offsets(module.span).len() > MAX_UNBUNDLED_BYTES;
    (found.free_names).retain(|name, _| !is_bundle && !defined.contains(name));
    found
}

struct Finder {
    unresolved: SyntaxContext,
    found: Vocabulary,
    /// The property that each variable was read from.
    sources: HashMap<String, String>,
    /// The free names that the module tests for, or gives a value.
    defined: BTreeSet<String>,
}

impl Finder {
    /// Only a pattern has `flags`.
    fn literal(&mut self, text: &str, flags: Option<&str>, span: Span) {
        let literals = &mut self.found.literals;
        if literals.len() < MAX_LITERALS && (1..=MAX_LITERAL_BYTES).contains(&text.len()) {
            literals.push(Literal {
                text: text.to_owned(),
                is_pattern: flags.is_some(),
                is_stateful: flags.is_some_and(|it| it.contains(['g', 'y'])),
                offset: offsets(span).start,
            });
        }
    }

    fn test(&mut self, expr: &Expr) {
        self.found.tested.extend(chain(expr));
    }

    fn use_name(&mut self, name: &Ident) {
        if name.ctxt == self.unresolved && !name.span.is_dummy() {
            let entry = self.found.free_names.entry(name.sym.to_string());
            entry.or_insert(offsets(name.span).start);
        }
    }
}

impl Visit for Finder {
    fn visit_import_decl(&mut self, _: &ImportDecl) {}

    fn visit_str(&mut self, text: &Str) {
        self.literal(&text.value.to_string_lossy(), None, text.span);
    }

    fn visit_tpl_element(&mut self, text: &TplElement) {
        self.literal(&text.raw, None, text.span);
    }

    fn visit_regex(&mut self, pattern: &Regex) {
        self.literal(&pattern.exp, Some(&pattern.flags), pattern.span);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Ident(name) => self.use_name(name),
            _ => expr.visit_children_with(self),
        }
    }

    fn visit_prop(&mut self, property: &Prop) {
        match property {
            Prop::Shorthand(name) => self.use_name(name),
            _ => property.visit_children_with(self),
        }
    }

    fn visit_assign_expr(&mut self, assignment: &AssignExpr) {
        if let Some(target) = assignment.left.as_simple().and_then(|it| it.as_member())
            && matches!(last_name(&target.obj), Some("globalThis" | "global"))
        {
            (self.defined).extend(target.prop.as_ident().map(|name| name.sym.to_string()));
        }
        assignment.visit_children_with(self);
    }

    fn visit_var_declarator(&mut self, variable: &VarDeclarator) {
        let source = variable.init.as_deref().and_then(last_name);
        if let Some((name, source)) = variable.name.as_ident().zip(source) {
            self.sources.insert(name.sym.to_string(), source.to_owned());
        }
        variable.visit_children_with(self);
    }

    fn visit_key_value_pat_prop(&mut self, field: &KeyValuePatProp) {
        let name = field.value.as_assign().map_or(&field.value, |it| &it.left);
        if let Some((name, key)) = name.as_ident().zip(key_of(&field.key)) {
            self.sources.insert(name.sym.to_string(), key.to_owned());
        }
        field.visit_children_with(self);
    }

    fn visit_assign_pat_prop(&mut self, field: &AssignPatProp) {
        if field.value.is_some() {
            self.found.tested.insert(field.key.sym.to_string());
        }
        field.visit_children_with(self);
    }

    fn visit_assign_pat(&mut self, pattern: &AssignPat) {
        let name = pattern.left.as_ident().map(|name| name.sym.to_string());
        self.found.tested.extend(name);
        pattern.visit_children_with(self);
    }

    fn visit_if_stmt(&mut self, statement: &IfStmt) {
        self.test(&statement.test);
        statement.visit_children_with(self);
    }

    fn visit_cond_expr(&mut self, expr: &CondExpr) {
        self.test(&expr.test);
        expr.visit_children_with(self);
    }

    fn visit_unary_expr(&mut self, expr: &UnaryExpr) {
        if matches!(expr.op, UnaryOp::TypeOf | UnaryOp::Bang) {
            self.test(&expr.arg);
        }
        if expr.op == UnaryOp::TypeOf {
            (self.defined).extend(expr.arg.as_ident().map(|name| name.sym.to_string()));
        }
        expr.visit_children_with(self);
    }

    fn visit_bin_expr(&mut self, expr: &BinExpr) {
        let right = expr.right.unwrap_parens();
        match expr.op {
            BinaryOp::NullishCoalescing | BinaryOp::LogicalOr => {
                self.test(&expr.left);
                let [first, second] = [&expr.left, right].map(chain);
                let is_lookup = |names: &[String], expr: &Expr| {
                    !names.is_empty() || expr.is_call() || expr.is_bin()
                };
                if is_lookup(&first, &expr.left) && is_lookup(&second, right) {
                    self.found.alternatives.extend([first, second].concat());
                }
            }
            BinaryOp::LogicalAnd => self.test(&expr.left),
            _ if right.is_ident_ref_to("undefined")
                || matches!(right, Expr::Lit(Lit::Null(_) | Lit::Bool(_))) =>
            {
                self.test(&expr.left)
            }
            _ => {}
        }
        expr.visit_children_with(self);
    }
}

/// The names in `a.b?.c` that may be absent: the last, and each one before a `?.`.
fn chain(expr: &Expr) -> Vec<String> {
    let expr = expr.unwrap_parens();
    let before = match expr {
        Expr::OptChain(chain) => match &*chain.base {
            OptChainBase::Member(member) => self::chain(&member.obj),
            OptChainBase::Call(call) => self::chain(&call.callee),
        },
        Expr::Bin(both) if both.op.may_short_circuit() => {
            [chain(&both.left), chain(&both.right)].concat()
        }
        _ => Vec::new(),
    };
    let last = last_name(expr).filter(|name| *name != "undefined");
    before.into_iter().chain(last.map(str::to_owned)).collect()
}
