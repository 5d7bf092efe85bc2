//! The places in a module that the survey judges, and what happens at each.

use clinch_base::protocol::facts::Finding;
use deno_ast::swc::ast::{Expr, ExprOrSpread};
use deno_ast::swc::common::Span;

use super::literals::{name_of, text_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// The code runs whenever the module is imported.
    Import,
    /// The code runs whenever the plugin is set up.
    Setup,
    Perhaps,
}

pub struct Site {
    pub span: Span,
    pub when: Timing,
    /// Whether the code lies in a `try`, or is followed by `.catch`.
    pub is_caught: bool,
    pub kind: SiteKind,
}

pub enum SiteKind {
    Import {
        specifier: String,
        how: ImportKind,
    },
    Use(Reference, Usage),
    /// The code uses `require`, `__dirname` or `__filename`.
    CommonJsGlobal(String),
    Fault(Finding),
}

pub enum ImportKind {
    /// `kind` is the `type` in its attributes.
    Static {
        kind: Option<String>,
    },
    Dynamic,
    Require,
    /// The module is loaded through a function that `createRequire` made.
    CreatedRequire,
}

/// An export of another module, and the properties that are read from it.
#[derive(Clone)]
pub struct Reference {
    pub specifier: String,
    /// The path is empty for the module itself.
    pub path: Vec<String>,
    /// Whether it came from an `import` statement, and not from `require`.
    pub is_imported: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Read,
    /// The value is called, constructed or extended.
    Called(Arguments),
    /// The value becomes the module's own default export.
    Exported,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Arguments {
    pub starts_with_relative_path: bool,
    /// This is false only if the source shows that no argument has a `cwd`.
    pub may_have_cwd: bool,
}

impl Arguments {
    pub fn of(arguments: &[ExprOrSpread]) -> Self {
        let may_have_cwd = |argument: &ExprOrSpread| match argument.expr.unwrap_parens() {
            Expr::Object(object) => object.props.iter().any(|item| {
                item.as_prop()
                    .and_then(|item| name_of(item))
                    .is_none_or(|name| name == "cwd")
            }),
            expr => !matches!(expr, Expr::Array(_) | Expr::Arrow(_) | Expr::Fn(_)),
        };
        let first = arguments.first();
        Self {
            starts_with_relative_path: first
                .and_then(|first| text_of(&first.expr))
                .is_some_and(|path| !path.starts_with('/')),
            may_have_cwd: first.is_some_and(|first| first.spread.is_some())
                || arguments.iter().skip(1).any(may_have_cwd),
        }
    }
}

/// Converts a span to byte offsets, since swc counts from 1.
pub fn offsets(span: Span) -> std::ops::Range<usize> {
    (span.lo.0 as usize).saturating_sub(1)..(span.hi.0 as usize).saturating_sub(1)
}
