//! The variable through which compiled code reaches `runtime-js/host/modules/context.ts`.

use deno_ast::swc::ast::{Ident, IdentName, MemberExpr};
use deno_ast::swc::common::Span;
use deno_ast::swc::utils::ExprFactory;

/// The variable that holds the module's `ModuleContext`.
pub const CONTEXT: &str = "__clinch";

/// Makes `__clinch.<name>`, mapped to `span` in the source.
pub fn context_member(name: &str, span: Span) -> MemberExpr {
    let context = Ident::new_no_ctxt(CONTEXT.into(), span);
    context.make_member(IdentName::new(name.into(), span))
}
