//! The scan that trust goes by must name every file that the loader runs. Random trees of files
//! that shadow one another are scanned, and then loaded by the real binary.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use clinch_base::imports;
use fastrand::Rng;
use serde_json::json;

use crate::support::Sandbox;

const SEED: u64 = 0x5eed;
const TREES: usize = 300;

const FILES: [&str; 24] = [
    "a.js",
    "a.mjs",
    "a.cjs",
    "a.ts",
    "a.tsx",
    "a.mts",
    "a.cts",
    "a.json",
    "a.txt",
    "a/index.js",
    "a/index.cjs",
    "a/index.mjs",
    "a/index.ts",
    "a/index.json",
    "a/main.js",
    "b",
    "b.js",
    "b.ts",
    "index.js",
    "index.ts",
    "c%20d.js",
    "c d.ts",
    "e#f.js",
    "e.js",
];
const SPECIFIERS: [&str; 25] = [
    "./a",
    "./a",
    "./a",
    "./a/",
    "./a/.",
    "./a.js",
    "./a.ts",
    "./a.jsx",
    "./a.mjs",
    "./a.cjs",
    "./a.txt",
    "./b",
    "./b.js?query",
    ".",
    "./c%20d",
    "./e#f",
    "./link",
    "./linked/../a",
    "./linked/up",
    "#own",
    "#star/a",
    "own",
    "own/a",
    "<folder>/a",
    "file://<folder>/a",
];

/// A module that records that it ran, whichever kind of file it is taken for.
fn module(path: &Path) -> String {
    match imports::is_json(path) {
        true => json!({ "file": path }).to_string(),
        false => format!("globalThis.ran.push({});", json!(path)),
    }
}

/// Fills the folder, and returns the path of a module there that loads one specifier.
fn write_tree(sandbox: &Sandbox, folder: &str, random: &mut Rng) -> PathBuf {
    let write = |name: &str, text: &str| sandbox.write(&format!("{folder}/{name}"), text);
    let top = sandbox.at(folder);
    for name in FILES.iter().filter(|_| random.u8(..3) == 0) {
        write(name, &module(&top.join(name)));
    }
    // These import `a` from their real folder, and not from that of the link.
    write("far/deep/up.ts", "import '../a';");
    write("far/a.ts", &module(&top.join("far/a.ts")));
    symlink("far/deep/up.ts", top.join("link.ts")).unwrap();
    symlink("far/deep", top.join("linked")).unwrap();

    let either = json!({ "import": "./a.mjs", "require": "./a.cjs" });
    let inner = [
        json!({ "main": "main" }),
        json!({ "main": "../b.js" }),
        json!({ "exports": "./main.js" }),
        json!({ "exports": "./" }),
    ];
    if let Some(manifest) = inner.get(random.usize(..6)) {
        write("a/package.json", &manifest.to_string());
    }
    let manifest = json!({
        "name": "own",
        "main": "b.js",
        "imports": { "#own": either, "#star/*": "./*" },
        "exports": { ".": either, "./*": "./*" },
    });
    write("package.json", &manifest.to_string());

    let specifier = random.choice(SPECIFIERS).unwrap();
    let specifier = json!(specifier.replace("<folder>", top.to_str().unwrap()));
    match random.u8(..5) {
        0 => write("from.ts", &format!("export * as found from {specifier};")),
        1 => write(
            "from.mjs",
            &format!("export const found = await import({specifier});"),
        ),
        2 => write(
            "from.cjs",
            &format!("exports.found = require({specifier});"),
        ),
        3 => write(
            "from.ts",
            &format!("export const found = require({specifier});"),
        ),
        _ => write(
            "from.mjs",
            &format!(
                "import {{ createRequire }} from 'node:module';
                export const found = createRequire(import.meta.url)({specifier});"
            ),
        ),
    }
}

const LOADER: &str = "
export default {
  name: 'loader',
  manifest: { capabilities: ['tools'] },
  setup: (api) => api.registerTool({
    name: 'load',
    async execute({ entries }) {
      const all = [];
      for (const entry of entries) {
        globalThis.ran = [];
        const { found } = await import(entry).catch(() => ({}));
        const json = found?.file ?? found?.default?.file;
        all.push(json ? [json] : globalThis.ran);
      }
      return all;
    },
  }),
};";

#[test]
fn the_scan_names_every_file_that_the_loader_runs() {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(SEED));
    let entries: Vec<_> = (0..TREES)
        .map(|index| write_tree(&sandbox, &format!("trees/{index}"), &mut random))
        .collect();
    sandbox.write("loader.ts", LOADER);
    let output = sandbox.call("loader.ts", "load", json!({ "entries": entries }));
    let output = output
        .to_string()
        .replace("[root]", sandbox.root.to_str().unwrap());
    let loaded: Vec<Vec<PathBuf>> = serde_json::from_str(&output).unwrap();

    for (entry, ran) in entries.iter().zip(&loaded) {
        let scanned: BTreeSet<_> = imports::Scan::of(entry).files.into_iter().collect();
        let text = std::fs::read_to_string(entry).unwrap();
        for file in ran {
            assert!(
                scanned.contains(file),
                "{text} ran {file:?}, not {scanned:?}"
            );
        }
        // For `import` the two agree exactly, so that an unused file never ends trust.
        if !ran.is_empty() && !text.contains("equire") {
            let used = |file: &&PathBuf| *file != entry && !file.ends_with("up.ts");
            assert_eq!(
                Vec::from_iter(scanned.iter().filter(used)),
                Vec::from_iter(ran),
                "{text}"
            );
        }
    }
    let resolved = loaded.iter().filter(|ran| !ran.is_empty()).count();
    assert!(resolved > TREES / 2, "only {resolved} trees loaded a file");
}
