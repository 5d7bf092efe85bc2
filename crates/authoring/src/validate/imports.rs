//! Whether what a plugin imports would be there on a user's machine.

use std::collections::HashSet;
use std::path::Path;

use clinch_base::files::{absolute, relative};
use clinch_base::protocol::facts::{ClineRuntime, Import, Target, package_name};
use clinch_install::implicit_dependencies;

use super::packed_plugin::PackedPlugin;
use super::{Code, Diagnostic};

pub fn check(imports: &[Import], packed: &PackedPlugin) -> Vec<Diagnostic> {
    let mut reported = HashSet::new();
    let check = |import: &Import| match &import.target {
        Target::Host => None,
        Target::Missing(cause) => {
            let found = missing(import, cause, packed).warning_if(!import.is_certain);
            Some(unless_bun_has(&import.specifier, found))
        }
        Target::File(file) => check_resolved(import, file, packed)
            .filter(|found| reported.insert(found.message.clone())),
    };
    imports.iter().filter_map(check).collect()
}

pub fn is_path(specifier: &str) -> bool {
    specifier.starts_with(['.', '/']) || specifier.starts_with("file:")
}

/// Bun has its own copies of two packages.
fn unless_bun_has(specifier: &str, found: Diagnostic) -> Diagnostic {
    if !matches!(specifier, "undici" | "ws") {
        return found;
    }
    Diagnostic {
        message: format!(
            "{}; Bun has it built in, so this works in Cline's CLI, and not in its SDK",
            found.message
        ),
        only_in: Some(ClineRuntime::Sdk),
        ..found
    }
}

fn missing(import: &Import, cause: &str, packed: &PackedPlugin) -> Diagnostic {
    let (specifier, location) = (&import.specifier, &import.location);
    let report =
        |code, message: String, help: &str| Diagnostic::new(code, location.clone(), message, help);
    let unresolved = |help| {
        report(
            Code::UnresolvedImport,
            format!("{specifier:?} cannot be imported: {cause}"),
            help,
        )
    };
    if is_path(specifier) {
        let Some(file) =
            packed.find_in_original(&absolute(&location.file.with_file_name(specifier)))
        else {
            return unresolved("correct the path, or add the file");
        };
        return packed
            .unshipped(&file, location.clone())
            .unwrap_or_else(|| {
                let message = format!(
                    "{} would not be shipped: it is not a part of the package",
                    relative(&packed.folder, &file).display()
                );
                report(
                    Code::UnshippedFile,
                    message,
                    "move it into the package, or bundle it",
                )
            });
    }
    let name = package_name(specifier);
    let lists = |list: &&str| {
        packed
            .manifest
            .as_ref()
            .is_some_and(|manifest| manifest.lists(list, name))
    };
    match [
        "dependencies",
        "optionalDependencies",
        "devDependencies",
        "peerDependencies",
    ]
    .into_iter()
    .find(lists)
    {
        _ if name.starts_with("@cline/") => unresolved(
            "Cline provides @cline/agents, core, llms, sdk and shared; check the spelling",
        ),
        Some("dependencies" | "optionalDependencies") => {
            unresolved("check the path against the package's `exports`")
        }
        Some(list) => {
            let message =
                format!("{name:?} is only in `{list}`, which are not installed with a plugin");
            report(
                Code::DevDependency,
                message,
                "move it to `dependencies`, or import only its types",
            )
        }
        None if specifier.starts_with(['#', '~']) || specifier.starts_with("@/") => {
            unresolved("use a relative path; the `paths` of tsconfig.json are not read")
        }
        None if packed.is_loose => {
            unresolved("make the plugin a package, with that in its `dependencies`")
        }
        None => unresolved("add it to `dependencies` in package.json"),
    }
}

/// Reports an import that resolves here, but might not where the plugin is installed.
fn check_resolved(import: &Import, file: &Path, packed: &PackedPlugin) -> Option<Diagnostic> {
    let (specifier, location) = (&import.specifier, &import.location);
    let report = |code, message: String, help: &str| {
        Some(Diagnostic::new(code, location.clone(), message, help).warning_if(true))
    };
    let name = package_name(specifier);
    let as_package = "make the plugin a package, with a package.json";
    if is_path(specifier) {
        let is_left_behind = packed.is_loose && packed.entries.contains(&location.file);
        let message = format!("installing a loose file copies it alone, without {specifier:?}");
        return report(Code::UnshippedFile, message, as_package).filter(|_| is_left_behind);
    }
    let is_supplied = implicit_dependencies::PACKAGES
        .iter()
        .any(|(supplied, _)| *supplied == name);
    match &packed.manifest {
        _ if specifier.starts_with('#') || !file.iter().any(|part| part == "node_modules") => None,
        None if is_supplied => None,
        None => report(
            Code::UndeclaredDependency,
            format!("{name:?} is found near this file, and would not be installed with it"),
            as_package,
        ),
        Some(manifest)
            if manifest.json["name"] == name
                || manifest.lists("dependencies", name)
                || manifest.lists("optionalDependencies", name) =>
        {
            None
        }
        Some(_) => {
            let provider = if packed
                .install
                .as_ref()
                .is_some_and(|install| install.supplied.contains(&name))
            {
                "Cline"
            } else {
                "another package"
            };
            report(
                Code::UndeclaredDependency,
                format!("{name:?} is there only because {provider} happens to bring it"),
                "add it to `dependencies` in package.json",
            )
        }
    }
}
