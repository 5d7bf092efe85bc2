//! The caches of compiled source and bytecode.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Sandbox, assert_contains, plugin};

/// A plugin with TypeScript of its own, and a dependency of each kind.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let imports =
        "import own from './own'; import cjs from 'cjs'; import esm from 'esm/index.mjs';\n";
    sandbox.write(
        "p.ts",
        format!("{imports}{}", plugin("p", "t", "[own, cjs, esm]")),
    );
    sandbox.write("own.ts", "export default 1 as number;");
    sandbox.write("node_modules/cjs/index.js", "module.exports = 2;");
    sandbox.write("node_modules/esm/index.mjs", "export default 3;");
    sandbox
}

fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|child| child.unwrap().path())
        .collect()
}

/// One folder for each plugin, version and set of grants.
fn cache_folders(sandbox: &Sandbox) -> Vec<PathBuf> {
    let plugins = children(&sandbox.at("home/.cline/clinch/cache/v1"));
    let versions = plugins.iter().flat_map(|plugin| children(plugin));
    versions.flat_map(|version| children(&version)).collect()
}

/// Each entry's inode, which changes when the entry is written again.
fn entries(sandbox: &Sandbox) -> BTreeMap<PathBuf, u64> {
    let files = cache_folders(sandbox)
        .into_iter()
        .flat_map(|folder| children(&folder));
    files
        .map(|file| (file.clone(), file.metadata().unwrap().ino()))
        .collect()
}

#[test]
fn a_second_run_compiles_nothing() {
    let sandbox = sandbox();
    sandbox.call("p.ts", "t", json!({}));
    let first = entries(&sandbox);
    for kind in ["lenient", "script", "cjs", "esm"] {
        assert!(
            first.keys().any(|file| file.extension().unwrap() == kind),
            "no {kind} entry"
        );
    }
    assert_eq!(sandbox.call("p.ts", "t", json!({})), json!([1, 2, 3]));
    assert_eq!(entries(&sandbox), first);
}

#[test]
fn an_edit_of_the_same_length_is_seen() {
    let sandbox = sandbox();
    sandbox.call("p.ts", "t", json!({}));
    sandbox.write("node_modules/cjs/index.js", "module.exports = 5;");
    sandbox.write("node_modules/esm/index.mjs", "export default 6;");
    assert_eq!(sandbox.call("p.ts", "t", json!({})), json!([1, 5, 6]));

    let before = cache_folders(&sandbox);
    sandbox.write("own.ts", "export default 4 as number;");
    assert_eq!(sandbox.call("p.ts", "t", json!({})), json!([4, 5, 6]));
    let after = cache_folders(&sandbox);
    assert_eq!(after.len(), 1, "the earlier version's cache stays");
    assert_ne!(after, before, "two versions share a cache");
}

#[test]
fn two_plugins_with_the_same_code_share_nothing() {
    let sandbox = sandbox();
    sandbox.write("copy.ts", sandbox.read("p.ts"));
    sandbox.call("p.ts", "t", json!({}));
    sandbox.call("copy.ts", "t", json!({}));
    assert_eq!(cache_folders(&sandbox).len(), 2);
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let sandbox = sandbox();
    sandbox.call("p.ts", "t", json!({}));
    let damages: [fn(&mut Vec<u8>); 3] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
        },
    ];
    for damage in damages {
        let mut damaged = Vec::new();
        for file in entries(&sandbox).into_keys() {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(&file, &bytes).unwrap();
            damaged.push((file, bytes));
        }
        assert_eq!(sandbox.call("p.ts", "t", json!({})), json!([1, 2, 3]));
        for (file, bytes) in damaged {
            assert!(
                fs::read(&file).unwrap() != bytes,
                "{file:?} was not rebuilt"
            );
        }
    }
}

#[test]
fn plugins_run_where_nothing_can_be_kept() {
    let sandbox = sandbox();
    sandbox.write("home/.cline/clinch", "a file in the folder's place");
    assert_eq!(sandbox.call("p.ts", "t", json!({})), json!([1, 2, 3]));
}

#[test]
fn an_install_fills_the_cache_that_later_runs_use() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "plugin/package.json",
        r#"{ "dependencies": { "cjs": "file:cjs" } }"#,
    );
    sandbox.write("plugin/cjs/package.json", "{}");
    sandbox.write(
        "plugin/cjs/index.js",
        "module.exports = () => new Error().stack.split('\\n')[1];",
    );
    sandbox.write(
        "plugin/index.ts",
        format!("import where from 'cjs';\n{}", plugin("p", "t", "where()")),
    );
    sandbox.clinch(&["plugin", "install", "./plugin"]).success();
    let bytecode = || {
        entries(&sandbox)
            .into_iter()
            .filter(|(file, _)| file.extension().unwrap() == "cjs")
            .collect::<Vec<_>>()
    };
    let warmed = bytecode();
    assert_eq!(warmed.len(), 1);
    sandbox.clinch(&["plugin", "inspect"]).success();
    assert_eq!(bytecode(), warmed);

    // The first call adds the function that it ran.
    let size = || warmed[0].0.metadata().unwrap().len();
    let size_after_load = size();
    assert_contains(
        sandbox.clinch(&["call", "t"]).success().stdout,
        "/_installed/local/plugin-",
    );
    assert!(size() > size_after_load);
    let called = bytecode();
    sandbox.clinch(&["call", "t"]).success();
    sandbox.clinch(&["plugin", "inspect"]).success();
    assert_eq!(bytecode(), called);
}
