//! The built-in `@cline/*` modules, as the ES module loader sees them.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;
use url::Url;

#[derive(Deserialize)]
#[serde(untagged)]
enum Exports {
    AliasOf(String),
    ByKind(HashMap<String, Vec<String>>),
}

static EXPORTS: LazyLock<HashMap<String, Exports>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../runtime-js/cline/exports.json"))
        .expect("the snapshot was built from the same table")
});

/// Writes an ES module that re-exports the object in `runtime-js/cline`.
pub fn facade(url: &Url) -> String {
    let specifier = serde_json::Value::from(url.path());
    let names = names(url.path()).join(", ");
    format!(
        "const host = Deno[Deno.internal].clinch.requireHostModule({specifier});\n\
         export const {{ {names} }} = host;\n\
         export default host.default;"
    )
}

/// Lists a module's exports. The list is empty for a path that the package does not have.
pub fn names(specifier: &str) -> Vec<&'static str> {
    match EXPORTS.get(specifier) {
        Some(Exports::AliasOf(other)) => names(other),
        Some(Exports::ByKind(kinds)) => {
            let mut names: Vec<_> = kinds.values().flatten().map(String::as_str).collect();
            // The names are sorted because the facade's text is the key of its bytecode.
            names.sort_unstable();
            names.retain(|name| *name != "default");
            names
        }
        None => Vec::new(),
    }
}
