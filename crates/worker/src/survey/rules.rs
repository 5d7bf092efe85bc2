//! Judges a file's imports, and its uses of them, by how Cline's loader and workers behave.

use std::collections::HashSet;

use clinch_base::error::likeliest;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use clinch_base::{imports, resolve};

use super::exports::{Exports, KnownExports};
use super::file::{SurveyedFile, is_code};
use super::sites::{ImportKind, Reference, Site, SiteKind, Usage};
use super::surveyor::Surveyor;
use crate::host_modules;

const SPAWNERS: [&str; 7] = [
    "exec",
    "execFile",
    "execFileSync",
    "execSync",
    "fork",
    "spawn",
    "spawnSync",
];
/// `process` inherits these methods, so they are not among its module's exports.
const EMITTER_METHODS: [&str; 6] = ["addListener", "emit", "off", "on", "once", "removeListener"];

impl Surveyor<'_> {
    /// Reports each problem once for a file, at the place where it is most severe.
    pub(super) fn check(&self, surveyed: &SurveyedFile, known: &mut KnownExports) -> Vec<Finding> {
        let mut found = Vec::new();
        // Code that reads `.default` of a default import knows what it is given.
        let unwrapped: HashSet<_> = surveyed
            .sites
            .iter()
            .filter_map(|site| match &site.kind {
                SiteKind::Use(reference, _)
                    if reference
                        .path
                        .starts_with(&["default", "default"].map(str::to_owned)) =>
                {
                    Some(&reference.specifier)
                }
                _ => None,
            })
            .collect();
        for site in &surveyed.sites {
            let finding = match &site.kind {
                SiteKind::Fault(finding) => Some(finding.clone()),
                SiteKind::Import { specifier, how } => check_import(surveyed, specifier, how),
                SiteKind::CommonJsGlobal(name) => surveyed.is_native.then(|| commonjs_global(name)),
                SiteKind::Use(reference, usage) => {
                    let is_exposed = !surveyed.is_native
                        && reference.is_imported
                        && !unwrapped.contains(&reference.specifier);
                    let found = self.check_host_export(reference);
                    match found.or_else(|| check_directory(reference, *usage)) {
                        None if is_exposed => {
                            self.check_imported(surveyed, reference, *usage, known)
                        }
                        found => found,
                    }
                }
            };
            found.extend(finding.map(|mut finding| {
                finding.is_mild |= !surveyed.is_certain(site);
                (finding, site)
            }));
        }
        found.sort_by_key(|(finding, _)| finding.is_mild);
        let mut reported = HashSet::new();
        let is_new = |(finding, site): &(Finding, &Site)| {
            matches!(site.kind, SiteKind::Fault(_)) || reported.insert(finding.message.clone())
        };
        let place = |(finding, site): (Finding, &Site)| Finding {
            location: Some(surveyed.location(site.span)),
            ..finding
        };
        found.into_iter().filter(is_new).map(place).collect()
    }

    /// Checks the use of a value that reaches the file through Cline's loader.
    fn check_imported(
        &self,
        surveyed: &SurveyedFile,
        reference: &Reference,
        usage: Usage,
        known: &mut KnownExports,
    ) -> Option<Finding> {
        let Some(file) = surveyed.path_of(&reference.specifier) else {
            return check_built_in(surveyed, reference, usage);
        };
        let exports = known
            .entry(file)
            .or_insert_with_key(|file| self.native_exports(file));
        let is_entry = std::ptr::eq(surveyed, &self.files[0]);
        check_interop(reference, usage, exports.as_ref()?, is_entry)
    }

    fn check_host_export(&self, reference: &Reference) -> Option<Finding> {
        let (specifier, path) = (&reference.specifier, &reference.path);
        resolve::host_module(specifier)?;
        let mut path = path.iter().skip_while(|name| *name == "default");
        let (specifier, name) = match (path.next()?, path.next()) {
            (name, Some(member)) if name == "Llms" => ("@cline/llms", member),
            (name, _) => (specifier.as_str(), name),
        };
        let names = Some(host_modules::names(specifier)).filter(|names| !names.is_empty())?;
        if !names.contains(&name.as_str()) {
            let home = [
                "@cline/core",
                "@cline/shared",
                "@cline/llms",
                "@cline/agents",
            ]
            .into_iter()
            .find(|other| host_modules::names(other).contains(&name.as_str()));
            let help = match (home, likeliest(name, names)) {
                (Some(other), _) => format!("import it from {other}"),
                (None, Some(other)) => format!("did you mean `{other}`?"),
                (None, None) => "remove it; if it is a type, use it only as one".to_owned(),
            };
            return Some(
                Finding::new(
                    Code::UnknownHostExport,
                    format!("{specifier} has no export `{name}`, so it is undefined"),
                    help,
                )
                .mild(),
            );
        }
        (!self.provided.contains(name)).then(|| {
            let message =
                format!("`{name}` from {specifier} works in Cline, but clinch does not provide it");
            Finding::new(
                Code::UnprovidedHostExport,
                message,
                "do without it, or ignore this code if the plugin is for Cline alone",
            )
        })
    }
}

fn check_import(surveyed: &SurveyedFile, specifier: &str, how: &ImportKind) -> Option<Finding> {
    if matches!(how, ImportKind::CreatedRequire) {
        resolve::host_module(specifier)?;
        let message =
            format!("under Cline, a `require` from `createRequire` cannot find {specifier}");
        return Some(Finding::new(
            Code::HostRequire,
            message,
            "load it with `import`",
        ));
    }
    let file = surveyed.path_of(specifier)?;
    let is_text = matches!(how, ImportKind::Static { kind: Some(kind) } if kind != "json");
    let is_module = is_code(&file)
        || imports::is_code(&file)
        || imports::is_json(&file)
        || file.extension().is_none();
    (is_text || !is_module).then(|| {
        let message = format!("Cline can import only code and JSON, and {specifier:?} is neither");
        Finding::new(
            Code::UnsupportedSyntax,
            message,
            "read it with `readFileSync(new URL(path, import.meta.url))`",
        )
    })
}

/// Finds reliance on the working directory, which Cline's worker threads do not have to themselves.
fn check_directory(reference: &Reference, usage: Usage) -> Option<Finding> {
    let (Usage::Called(arguments), name) = (usage, reference.path.last()?) else {
        return None;
    };
    let elsewhere = "the folder that Cline was started in, which may not be the workspace";
    let (message, help) = match reference.specifier.trim_start_matches("node:") {
        "process" if name == "chdir" => {
            return Some(Finding::new(
                Code::WorkingDirectory,
                "`process.chdir` throws under Cline",
                "use absolute paths, and give programs a `cwd`",
            ));
        }
        "fs" | "fs/promises" if arguments.starts_with_relative_path => (
            format!("`{name}` takes a relative path from {elsewhere}"),
            "resolve it against `process.cwd()` or `import.meta.dirname`",
        ),
        "child_process" if SPAWNERS.contains(&name.as_str()) && !arguments.may_have_cwd => (
            format!("`{name}` runs its program in {elsewhere}"),
            "pass `{ cwd: process.cwd() }`",
        ),
        _ => return None,
    };
    Some(Finding::new(Code::WorkingDirectory, message, help).mild())
}

fn check_built_in(surveyed: &SurveyedFile, reference: &Reference, usage: Usage) -> Option<Finding> {
    let url = surveyed
        .targets
        .get(&reference.specifier)?
        .as_ref()
        .ok()
        .filter(|url| url.scheme() == "node")?;
    let is_broken = match &reference.path[..] {
        [first] => first == "default",
        [first, method] => {
            first == "default"
                && url.path() == "process"
                && EMITTER_METHODS.contains(&method.as_str())
        }
        _ => false,
    };
    (is_broken && matches!(usage, Usage::Called(_))).then(|| default_import(&reference.specifier))
}

/// Cline's loader hands over the whole of Node's namespace object as the default.
fn check_interop(
    reference: &Reference,
    usage: Usage,
    exports: &Exports,
    is_entry: bool,
) -> Option<Finding> {
    let specifier = &reference.specifier;
    let lacks = |name: &String| {
        exports
            .names
            .as_ref()
            .is_some_and(|names| !names.contains(name))
    };
    // A value that is merely undefined does no harm until it is called or read from.
    let throws = |further: &[String]| {
        !further.is_empty()
            || matches!(usage, Usage::Called(_))
            || usage == Usage::Exported && is_entry
    };
    let (finding, further) = match &reference.path[..] {
        [first] if first == "default" => (default_import(specifier), &[][..]),
        [first, name, further @ ..] if first == "default" && lacks(name) => {
            (default_import(specifier), further)
        }
        [name, further @ ..] if name != "default" && exports.is_commonjs && lacks(name) => {
            let message = format!(
                "under Cline `{name}` from {specifier:?} is undefined, because Node cannot see it in the CommonJS source"
            );
            (
                Finding::new(
                    Code::ImportInterop,
                    message,
                    format!("load it with `require({specifier:?})`"),
                ),
                further,
            )
        }
        _ => return None,
    };
    Some(Finding {
        is_mild: !throws(further),
        ..finding
    })
}

fn commonjs_global(name: &str) -> Finding {
    Finding::new(
        Code::CommonjsGlobal,
        format!("Node runs this file as a plain ES module, which has no `{name}`"),
        "use `import.meta.dirname`, `import.meta.filename` or `createRequire(import.meta.url)`",
    )
}

fn default_import(specifier: &str) -> Finding {
    let message = format!(
        "under Cline the default import of {specifier:?} is the whole module, with the value in its `default`"
    );
    Finding::new(
        Code::ImportInterop,
        message,
        format!("import by name, or write `(await import({specifier:?})).default`"),
    )
}
