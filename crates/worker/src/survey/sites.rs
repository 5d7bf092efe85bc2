//! The places in a module that the survey judges, and what happens at each.

use clinch_base::protocol::facts::Finding;
use deno_ast::swc::ast::{Expr, ExprOrSpread};
use deno_ast::swc::common::Span;

use super::literals::{name_of, text_of};

#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// Whenever the module is imported.
    Import,
    /// Whenever the plugin is set up.
    Setup,
    Perhaps,
}

pub struct Site {
    pub span: Span,
    pub when: When,
    /// It lies in a `try`, or is followed by `.catch`.
    pub is_caught: bool,
    pub what: What,
}

pub enum What {
    Import {
        specifier: String,
        how: How,
    },
    Use(Reference, Usage),
    /// `require`, `__dirname` or `__filename`.
    CommonJsGlobal(String),
    Fault(Finding),
}

pub enum How {
    /// `kind` is the `type` in its attributes.
    Static {
        kind: Option<String>,
    },
    Dynamic,
    Require,
    /// Through a function that `createRequire` made.
    OwnRequire,
}

/// An export of another module, and the properties that are read from it.
#[derive(Clone)]
pub struct Reference {
    pub specifier: String,
    /// Empty for the module itself.
    pub path: Vec<String>,
    /// By an `import` statement, and not by `require`.
    pub is_imported: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Read,
    /// Or constructed, or extended.
    Called(Arguments),
    /// As the module's own default.
    Exported,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Arguments {
    pub starts_with_relative_path: bool,
    /// False only if it is plain to see that none has a `cwd`.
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
