//! What Node's `import` finds in a module that Cline's loader leaves to Node.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use url::Url;

use super::surveyor::Surveyor;
use crate::{compile, sources};

/// How far re-exports are followed.
const MAX_DEPTH: u8 = 4;

/// Exports are remembered by file, so that a package which many files import is parsed once.
pub type KnownExports = HashMap<PathBuf, Option<Exports>>;

pub struct Exports {
    pub is_commonjs: bool,
    /// This is `None` if the names cannot be worked out.
    pub names: Option<HashSet<String>>,
}

impl Surveyor<'_> {
    /// Gives `None` if Cline's loader compiles the file itself, and so gives it jiti's semantics.
    pub(super) fn native_exports(&self, file: &Path) -> Option<Exports> {
        if !sources::is_javascript(file) {
            return None;
        }
        let is_esm = self.sources.is_declared_esm(file).ok()?;
        if is_esm
            && self
                .surveyed(file)
                .is_some_and(|surveyed| !surveyed.is_native)
        {
            return None;
        }
        let (is_script, names) = self.names(&sources::url(file).ok()?, MAX_DEPTH)?;
        (is_esm || is_script).then_some(Exports {
            is_commonjs: !is_esm,
            names,
        })
    }

    /// Gives whether the file is a script, with no `import` or `export`, and the names that it
    /// exports.
    fn names(&self, url: &Url, depth: u8) -> Option<(bool, Option<HashSet<String>>)> {
        let parsed = compile::parse(url, &sources::read(&sources::path(url).ok()?).ok()?).ok()?;
        let is_script = compile::is_script(&parsed);
        let found = compile::exports(&parsed, is_script);
        let names = found.reexports.iter().try_fold(
            found.exports.into_iter().collect(),
            |mut names: HashSet<_>, specifier| {
                let target = self.resolver.resolve(specifier, url).ok()?;
                names.extend(self.names(&target, depth.checked_sub(1)?)?.1?);
                Some(names)
            },
        );
        Some((is_script, names))
    }
}
