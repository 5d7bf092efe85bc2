//! Before it runs a plugin, Cline searches the text of its `.js` files for what looks like an
//! import of a package, and gives up if one is not installed. Comments and strings count.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clinch_base::files::absolute;
use clinch_base::protocol::Location;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::{ClineRuntime, Finding, package_name};
use clinch_base::{imports, resolve};
use deno_runtime::deno_node::is_builtin_node_module;
use regex::Regex;

use super::rules::runtimes::only_in;
use super::surveyor::Surveyor;
use crate::modules::{BUN_MODULES, is_built_into_bun};
use crate::sources;

static LOOK_ALIKES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let quoted = r#"["'`]([^"'`]+)["'`]"#;
    let statement = format!(r#"(?-u:\b)(?:import|export)\s[^"'`]*?(?-u:\b)from\s*{quoted}"#);
    let call = format!(r"(?-u:\b)(?:import|require)\s*\(\s*{quoted}\s*\)");
    [statement, call].map(|pattern| Regex::new(&pattern).expect("the patterns are constant"))
});

impl Surveyor<'_> {
    pub(super) fn phantom_imports(&self) -> Vec<Finding> {
        let is_script = |path: &Path| path.extension().is_some_and(|extension| extension == "js");
        // Compiling the patterns takes as long as the rest of a small plugin's survey.
        if !self
            .files
            .iter()
            .any(|surveyed| is_script(&surveyed.file.path))
        {
            return Vec::new();
        }
        let mut queue = vec![self.files[0].file.path.clone()];
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        while let Some(path) = queue.pop() {
            if !seen.insert(path.clone()) {
                continue;
            }
            let Ok(text) = sources::read(&path) else {
                continue;
            };
            let mut reported = HashSet::new();
            for specifier in LOOK_ALIKES
                .iter()
                .flat_map(|pattern| pattern.captures_iter(&text))
                .filter_map(|groups| groups.get(1))
            {
                let name = specifier.as_str();
                if name.starts_with('.') {
                    queue.extend(resolve_like_search(&path.with_file_name(name)));
                } else if is_script(&path)
                    && !is_found(name, &path)
                    && !self.fails_anyway(name, &path)
                    && reported.insert(name)
                {
                    found.push(Finding {
                        location: Some(Location::at(path.clone(), &text, specifier.start())),
                        ..phantom(name)
                    });
                }
            }
        }
        found
    }

    /// Whether the text is a real import, which is already reported.
    fn fails_anyway(&self, specifier: &str, file: &Path) -> bool {
        self.surveyed(file).is_some_and(|surveyed| {
            let mut imports = surveyed
                .imports()
                .filter(|(site, ..)| surveyed.is_certain(site));
            imports.any(|(_, name, _)| {
                name == specifier
                    && (surveyed.targets[name].is_err() || BUN_MODULES.contains(&name))
            })
        })
    }
}

fn phantom(specifier: &str) -> Finding {
    let message = format!(
        "Cline takes this text for an import of the package {:?}, and fails the load because that is not installed",
        package_name(specifier)
    );
    let help = match BUN_MODULES.contains(&specifier) {
        true => "reword the text, or move it to a .ts file, which is not searched",
        false => {
            "add the package to `dependencies`, reword the text, or move it to a .ts file, which is not searched"
        }
    };
    let finding = Finding::new(Code::PhantomImport, message, help);
    match is_built_into_bun(specifier) {
        true => only_in(ClineRuntime::Sdk, finding),
        false => finding,
    }
}

fn is_found(specifier: &str, file: &Path) -> bool {
    let is_address = ["/", "node:", "file:", "data:", "http:", "https:"]
        .iter()
        .any(|start| specifier.starts_with(start));
    is_address
        || is_builtin_node_module(specifier)
        || resolve::host_module(specifier).is_some()
        || imports::is_installed(package_name(specifier), file)
}

/// Resolves a relative import as Cline's search does, which has simpler rules than its loader.
fn resolve_like_search(path: &Path) -> Option<PathBuf> {
    let path = absolute(path);
    let candidates = [
        path.clone(),
        path.with_added_extension("js"),
        path.with_added_extension("ts"),
        path.join("index.js"),
        path.join("index.ts"),
    ];
    let is_searched = |file: &PathBuf| {
        file.extension()
            .is_some_and(|extension| extension == "js" || extension == "ts")
    };
    candidates
        .into_iter()
        .find(|file| is_searched(file) && file.is_file())
}
