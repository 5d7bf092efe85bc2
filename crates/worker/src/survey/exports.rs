//! What Node's `import` finds in a module that Cline's loader leaves to Node.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use deno_ast::swc::ast::Stmt;
use deno_ast::{ModuleItemRef, ParsedSource};
use url::Url;

use super::surveyor::Surveyor;
use crate::{compile, sources};

/// How far re-exports are followed.
const MAX_DEPTH: u8 = 4;

/// Exports are remembered by file, so that a package which many files import is parsed once.
pub type KnownExports = HashMap<PathBuf, Option<Exports>>;

pub struct Exports {
    pub is_commonjs: bool,
    /// Whether `module.exports` is made with `new`, and so inherits its methods.
    pub is_instance: bool,
    /// This is `None` if the names cannot be worked out.
    pub names: Option<HashSet<String>>,
}

impl Surveyor<'_> {
    /// Gives `None` if Cline's loader always compiles the file, and so gives it jiti's semantics.
    pub(super) fn native_exports(&self, file: &Path) -> Option<Exports> {
        if !sources::is_javascript(file) {
            return None;
        }
        let is_esm = self.sources.is_declared_esm(file).ok()?;
        let exports = self.exports(&sources::url(file).ok()?, MAX_DEPTH)?;
        (is_esm || exports.is_commonjs).then_some(Exports {
            is_commonjs: !is_esm,
            ..exports
        })
    }

    /// Takes a file with no `import` or `export` for CommonJS.
    fn exports(&self, url: &Url, depth: u8) -> Option<Exports> {
        let parsed = compile::parse(url, &sources::read(&sources::path(url).ok()?).ok()?).ok()?;
        let is_script = compile::is_script(&parsed);
        let found = compile::exports(&parsed, is_script);
        let names = found.reexports.iter().try_fold(
            found.exports.into_iter().collect(),
            |mut names: HashSet<_>, specifier| {
                let target = self.resolver.resolve(specifier, url).ok()?;
                names.extend(self.exports(&target, depth.checked_sub(1)?)?.names?);
                Some(names)
            },
        );
        Some(Exports {
            is_commonjs: is_script,
            is_instance: exports_instance(&parsed),
            names,
        })
    }
}

fn exports_instance(parsed: &ParsedSource) -> bool {
    parsed.program_ref().body().any(|item| {
        let ModuleItemRef::Stmt(Stmt::Expr(statement)) = item else {
            return false;
        };
        statement.expr.as_assign().is_some_and(|assignment| {
            let target = assignment.left.as_simple().and_then(|it| it.as_member());
            target.is_some_and(|it| it.obj.is_ident_ref_to("module")) && assignment.right.is_new()
        })
    })
}
