//! The ways in which code asks which runtime it is on.

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::{ClineRuntime, Finding};
use deno_ast::swc::ast::*;
use deno_ast::swc::common::Span;

use crate::survey::literals::text_of;
use crate::survey::rules::runtimes::{only_in, other};
use crate::survey::scope::Scope;

/// Whether the value is there only on Bun, and can be read anywhere.
pub fn is_sign_of_bun(scope: &Scope, expr: &Expr) -> bool {
    let is_of_process = scope.reference(expr).is_some_and(|found| {
        let path = found.members();
        found.module() == "process" && (path == ["versions", "bun"] || path == ["isBun"])
    });
    is_of_process || scope.global_property(expr) == Some("Bun")
}

/// The runtime in which the condition holds, if it is a test for Bun.
pub fn runtime_of(scope: &Scope, condition: &Expr) -> Option<ClineRuntime> {
    match condition.unwrap_parens() {
        Expr::Unary(not) if not.op == UnaryOp::Bang => runtime_of(scope, &not.arg).map(other),
        Expr::Bin(test) if test.op == BinaryOp::In => {
            matches!(text_of(&test.left)?, "Bun" | "bun").then_some(ClineRuntime::Cli)
        }
        Expr::Bin(test) => {
            let kind = test.left.as_unary().filter(|it| it.op == UnaryOp::TypeOf)?;
            let is_equal = match test.op {
                BinaryOp::EqEq | BinaryOp::EqEqEq => true,
                BinaryOp::NotEq | BinaryOp::NotEqEq => false,
                _ => return None,
            };
            let runtime = match is_equal == (text_of(&test.right)? == "undefined") {
                true => ClineRuntime::Sdk,
                false => ClineRuntime::Cli,
            };
            (scope.is_global(&kind.arg, "Bun") || is_sign_of_bun(scope, &kind.arg))
                .then_some(runtime)
        }
        value => is_sign_of_bun(scope, value).then_some(ClineRuntime::Cli),
    }
}

/// Finds a test for the runtime that only serves to throw in one of them.
pub fn refusal(scope: &Scope, statement: &IfStmt) -> Option<(Span, Finding)> {
    let last = match &*statement.cons {
        Stmt::Block(block) => block.stmts.last()?,
        only => only,
    };
    let (span, runtime) = (last.as_throw()?.span, runtime_of(scope, &statement.test)?);
    let (code, message) = match runtime {
        ClineRuntime::Sdk => (Code::BunApi, "the plugin refuses to run without Bun"),
        ClineRuntime::Cli => (Code::NodeApi, "the plugin refuses to run on Bun"),
    };
    let help = "support both, or throw only when a tool that needs the other is called";
    Some((span, only_in(runtime, Finding::new(code, message, help))))
}
