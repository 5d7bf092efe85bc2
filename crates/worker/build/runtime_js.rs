//! Turns the `runtime-js` folder into the modules of a Deno extension.

use std::fmt::Write as _;
use std::fs;
use std::path::{Path, PathBuf};

use deno_core::ExtensionFileSource;

use crate::Result;

const ROOT: &str = "../../runtime-js";
pub const ENTRY_POINT: &str = "ext:clinch/all.js";

/// `more` are evaluated last.
pub fn modules(more: Vec<ExtensionFileSource>) -> Result<Vec<ExtensionFileSource>> {
    let mut paths = Vec::new();
    for folder in ["cline", "host"] {
        println!("cargo::rerun-if-changed={ROOT}/{folder}");
        collect(&Path::new(ROOT).join(folder), &mut paths)?;
    }
    paths.sort();

    // deno_core insists that every module is evaluated, even one that holds only types.
    let mut entry_point = String::new();
    let mut modules = Vec::new();
    for path in paths {
        let name = path.strip_prefix(ROOT)?.display().to_string();
        let text = fs::read_to_string(&path)?;
        // An extension cannot hold JSON, so `x.json` goes in as `x.json.js`.
        let (name, code) = if name.ends_with(".json") {
            (format!("{name}.js"), format!("export default {text};"))
        } else if name.ends_with(".ts") && !name.ends_with(".d.ts") {
            (name, text.replace(".json\";\n", ".json.js\";\n"))
        } else {
            continue;
        };
        writeln!(entry_point, "import \"./{name}\";")?;
        let specifier = format!("ext:clinch/{name}").leak();
        modules.push(ExtensionFileSource::new_computed(specifier, code.into()));
    }
    for module in more {
        writeln!(entry_point, "import {:?};", module.specifier)?;
        modules.push(module);
    }
    modules.push(ExtensionFileSource::new_computed(
        ENTRY_POINT,
        entry_point.into(),
    ));
    Ok(modules)
}

fn collect(folder: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            collect(&path, paths)?;
        } else {
            paths.push(path);
        }
    }
    Ok(())
}
