//! Finds the packages that a plugin imports from `node_modules`, at any remove.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use url::Url;

use super::specifiers::{Usage, specifiers};
use super::{Scanner, is_built_in, read_code};
use crate::json;
use crate::resolve::is_path;

const NODE_MODULES: &str = "node_modules";

/// For each package that the entry's code may look for, the first place where it would:
/// `<folder>/node_modules/<name>`. It takes in packages that are missing, since they may come.
pub fn lookups(entry: &Path) -> BTreeSet<PathBuf> {
    let scanner = Scanner::new();
    let (mut files, mut seen, mut found) =
        (vec![scanner.real(entry)], BTreeSet::new(), BTreeSet::new());
    while let Some(file) = files.pop() {
        let (Ok(referrer), true) = (Url::from_file_path(&file), seen.insert(file.clone())) else {
            continue;
        };
        let code = read_code(&file, &mut 0).unwrap_or_default();
        files.extend(
            scanner
                .imports(&file, &code)
                .into_iter()
                .map(|(_, target)| target),
        );
        for (specifier, usage) in specifiers(&code) {
            let is_of_node = || {
                let url = scanner.resolver.resolve(specifier, &referrer);
                url.is_ok_and(|url| url.scheme() == "node")
            };
            if let Some(name) =
                name_in(specifier).filter(|_| usage != Usage::Mention && !is_of_node())
            {
                found.insert(start_for(&file).join(NODE_MODULES).join(name));
                files.extend(scanner.targets(specifier, usage, &referrer));
            }
        }
    }
    // A package may work out at run time which of its dependencies to load, as for native code.
    let mut pending = Vec::from_iter(found.iter().filter_map(|lookup| find(lookup)));
    while let Some(package) = pending.pop() {
        let manifest = json::read_file(&package.join("package.json"))
            .ok()
            .flatten();
        let lists = ["dependencies", "optionalDependencies"];
        let lists = lists
            .iter()
            .filter_map(|list| manifest.as_ref()?[list].as_object());
        for name in lists
            .flat_map(|list| list.keys())
            .filter_map(|it| name_in(it))
        {
            let lookup = package.join(NODE_MODULES).join(name);
            if found.insert(lookup.clone()) {
                pending.extend(find(&lookup));
            }
        }
    }
    found
}

/// The real path of what a lookup leads to now: a folder, or a file that stands in for one.
pub fn find(lookup: &Path) -> Option<PathBuf> {
    let modules = lookup
        .ancestors()
        .skip(1)
        .find(|it| it.ends_with(NODE_MODULES))?;
    let name = lookup.strip_prefix(modules).ok()?.display();
    let folders = modules
        .ancestors()
        .skip(1)
        .map(|folder| folder.join(NODE_MODULES));
    let forms = [".js", ".json", ".node", ""].map(|extension| format!("{name}{extension}"));
    let mut places = folders.flat_map(|folder| forms.clone().map(|form| folder.join(form)));
    places.find_map(|place| place.canonicalize().ok())
}

fn name_in(specifier: &str) -> Option<&str> {
    let parts = if specifier.starts_with('@') { 2 } else { 1 };
    let end = specifier.match_indices('/').nth(parts - 1);
    let name = &specifier[..end.map_or(specifier.len(), |(end, _)| end)];
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@/-_.~".contains(c);
    let is_name = !name.is_empty() && name.chars().all(is_plain) && !name.ends_with('.');
    (is_name && !is_path(specifier) && !is_built_in(specifier)).then_some(name)
}

/// All the files of one package look in the same places, unless the package itself changes.
fn start_for(file: &Path) -> &Path {
    let is_package = |folder: &&Path| {
        let mut above = folder.iter().rev().skip(1).map(|it| it.as_encoded_bytes());
        match above.next() {
            Some(scope) if scope.starts_with(b"@") => above.next() == Some(NODE_MODULES.as_bytes()),
            parent => parent == Some(NODE_MODULES.as_bytes()),
        }
    };
    let mut folders = file.ancestors().skip(1);
    folders.find(is_package).or(file.parent()).unwrap_or(file)
}
