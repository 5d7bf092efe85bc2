//! In a file that Cline compiles, a default import is the runtime's whole namespace object.

use std::collections::HashSet;
use std::path::Path;
use std::ptr;

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::{ClineRuntime, Finding};

use super::runtimes::wherever;
use crate::survey::exports::{Exports, KnownExports};
use crate::survey::file::SurveyedFile;
use crate::survey::sites::{ImportKind, Origin, Reference, Timing, Usage};
use crate::survey::surveyor::Surveyor;

/// `process` inherits these methods, so Node does not have them among its module's exports.
const EMITTER_METHODS: [&str; 6] = ["addListener", "emit", "off", "on", "once", "removeListener"];

/// A use that goes wrong wherever the import passes through Cline's compiler.
struct Fault {
    finding: Finding,
    /// Bun has a name for each property of `module.exports`, and Node for those that it can see.
    spares_bun: bool,
}

impl Surveyor<'_> {
    pub(super) fn check_interop(
        &self,
        surveyed: &SurveyedFile,
        reference: &Reference,
        usage: Usage,
        known: &mut KnownExports,
    ) -> Option<Finding> {
        let file = surveyed.path_of(&reference.specifier);
        let Fault {
            finding,
            spares_bun,
        } = match &file {
            None => of_built_in(surveyed, reference, usage)?,
            Some(file) => {
                let exports = known
                    .entry(file.clone())
                    .or_insert_with_key(|file| self.native_exports(file))
                    .as_ref()?;
                let fault = of_file(reference, usage, exports, ptr::eq(surveyed, &self.files[0]))?;
                if exports.is_commonjs && self.is_cached(file, surveyed, reference.origin) {
                    return None;
                }
                fault
            }
        };
        let own_module = file.and_then(|file| self.surveyed(&file)).filter(|target| {
            self.sources
                .is_declared_esm(&target.file.path)
                .unwrap_or(false)
        });
        wherever(finding, |runtime| {
            !(self.is_native(surveyed, runtime) || spares_bun && runtime == ClineRuntime::Cli)
                && own_module.is_none_or(|target| self.is_native(target, runtime))
        })
    }

    /// Whether something else has loaded the CommonJS file by then. If so, Cline's loader takes
    /// `module.exports` from the cache, and all is well.
    fn is_cached(&self, file: &Path, importer: &SurveyedFile, origin: Origin) -> bool {
        let (entry, mut seen) = (&self.files[0], HashSet::new());
        seen.insert(entry.file.path.clone());
        let mut stack = vec![(entry, entry.imports())];
        while let Some((surveyed, imports)) = stack.last_mut() {
            let surveyed = *surveyed;
            let Some((_, specifier, how)) = imports.find(|(site, ..)| site.when == Timing::Import)
            else {
                stack.pop();
                continue;
            };
            match surveyed.path_of(specifier) {
                Some(path) if path == file => {
                    let is_same_kind = matches!(
                        (how, origin),
                        (ImportKind::Static { .. }, Origin::Statement)
                            | (ImportKind::Dynamic, Origin::Expression)
                    );
                    return !(is_same_kind && ptr::eq(surveyed, importer));
                }
                Some(path) if seen.insert(path.clone()) => {
                    stack.extend(self.surveyed(&path).map(|next| (next, next.imports())));
                }
                _ => {}
            }
        }
        false
    }
}

fn of_built_in(surveyed: &SurveyedFile, reference: &Reference, usage: Usage) -> Option<Fault> {
    let url = surveyed.targets.get(&reference.specifier)?.as_ref().ok();
    let url = url.filter(|url| url.scheme() == "node" && matches!(usage, Usage::Called(_)))?;
    let spares_bun = match &reference.path[..] {
        [first] if first == "default" => false,
        [first, method]
            if first == "default"
                && url.path() == "process"
                && EMITTER_METHODS.contains(&method.as_str()) =>
        {
            true
        }
        _ => return None,
    };
    Some(Fault {
        finding: default_import(&reference.specifier),
        spares_bun,
    })
}

fn of_file(
    reference: &Reference,
    usage: Usage,
    exports: &Exports,
    is_entry: bool,
) -> Option<Fault> {
    let specifier = &reference.specifier;
    let lacks = |name: &str| {
        exports
            .names
            .as_ref()
            .is_some_and(|names| !names.contains(name))
    };
    let has_own_properties = exports.is_commonjs && !exports.is_instance;
    let (finding, further, spares_bun) = match &reference.path[..] {
        // What is done with the variable is judged in its turn.
        _ if usage == Usage::Stored => return None,
        [first] if first == "default" => (default_import(specifier), &[][..], false),
        [first, name, further @ ..] if first == "default" && lacks(name) => (
            default_import(specifier),
            further,
            has_own_properties && lacks("default"),
        ),
        [name, further @ ..] if name != "default" && exports.is_commonjs && lacks(name) => {
            let message = format!(
                "`{name}` from {specifier:?} is undefined, because Node cannot see it in the CommonJS source"
            );
            let help = format!("load it with `require({specifier:?})`");
            (
                Finding::new(Code::ImportInterop, message, help),
                further,
                has_own_properties,
            )
        }
        _ => return None,
    };
    // A value that is merely undefined does no harm until it is called or read from.
    let throws = !further.is_empty()
        || matches!(usage, Usage::Called(_))
        || usage == Usage::Exported && is_entry;
    let finding = Finding {
        is_mild: !throws,
        ..finding
    };
    Some(Fault {
        finding,
        spares_bun,
    })
}

/// The remedy also holds under Node and clinch, where the import is the value itself.
fn default_import(specifier: &str) -> Finding {
    let message = format!(
        "under Cline the default import of {specifier:?} is the whole module, with the value in its `default`"
    );
    let help =
        "unwrap it with `imported.default ?? imported`, or import by name if it has named exports";
    Finding::new(Code::ImportInterop, message, help)
}
