//! Lifecycle scripts, which run only with `--allow-scripts`.

use std::fs;

use serde_json::{Value, json};

use super::machine::{Machine, exists};
use super::packages::{answering, library, package, with};
use crate::support::assert_contains;

/// Scripts that each add a line to `~/ran`.
fn noting(machine: &Machine, events: &[&str]) -> Value {
    let log = machine.write("home/ran", "");
    let script = format!("echo $npm_package_name $npm_lifecycle_event >> {log:?}");
    events.iter().map(|event| (*event, &*script)).collect()
}

/// Makes the plugin `./p`, which has in `list` a package `a` with this `install` script.
fn depend_on_script(machine: &Machine, list: &str, script: &str) {
    let manifest = json!({ "scripts": { "install": script } });
    machine.server.publish(&[library("a@1.0.0", manifest)]);
    machine.tree("p", &package("p@1.0.0", json!({ list: { "a": "1" } })));
}

#[test]
fn scripts_are_named_when_skipped_and_run_in_order_when_allowed() {
    let machine = Machine::new();
    let all = noting(
        &machine,
        &["postinstall", "install", "preinstall", "prepare", "test"],
    );
    let last = noting(&machine, &["postinstall"]);
    machine.server.publish(&[
        package(
            "p@1.0.0",
            json!({ "dependencies": { "a": "1" }, "scripts": last }),
        ),
        library(
            "a@1.0.0",
            json!({ "dependencies": { "z": "1" }, "scripts": last }),
        ),
        library("z@1.0.0", json!({ "scripts": all })),
    ]);
    let skipped = machine.install("npm:p --no-check")["skippedScripts"].to_string();
    let run = machine.plugin("install npm:p --force --no-check").success();
    for name in ["p (postinstall)", "a@1.0.0", "z@1.0.0"] {
        assert_contains(&skipped, name);
    }
    assert_contains([run.stdout, run.stderr].concat(), "--allow-scripts");
    assert_eq!(machine.read("home/ran"), "");

    let report = machine.install("npm:p --force --no-check --allow-scripts --allow-write ~/ran");
    assert_eq!(report["skippedScripts"], json!([]));
    assert_eq!(
        machine.read("home/ran"),
        "z preinstall\nz install\nz postinstall\na postinstall\np postinstall\n"
    );
}

#[test]
fn an_entry_is_built_with_dev_dependencies_that_then_go() {
    let machine = Machine::new();
    let compile = "#!/usr/bin/env node\nconsole.log('compiling');\n\
        require('fs').cpSync('source.txt', process.argv[2]);";
    machine.server.publish(&[
        with(
            library("compiler@1.0.0", json!({ "bin": "cli.js" })),
            json!({ "cli.js": compile }),
        ),
        library("a@1.0.0", json!({})),
    ]);
    let tree = |scripts| {
        let manifest = json!({
            "cline": { "plugins": ["dist/index.js"] }, "scripts": scripts,
            "dependencies": { "a": "1" }, "devDependencies": { "compiler": "1" },
        });
        with(
            package("p@1.0.0", manifest),
            json!({ "source.txt": answering("p", "built") }),
        )
    };
    let repository = machine.server.repository("o/r");
    repository.commit(&tree(
        json!({ "prepare": "npm run make -- dist/index.js", "make": "compiler" }),
    ));
    machine.tree("p", &tree(json!({ "build": "compiler dist/index.js" })));

    for source in [&repository.url, "./p"] {
        machine.refuses(&format!("{source} --force"), "--allow-scripts");
        let report = machine.install(&format!("{source} --force --allow-scripts"));
        assert_eq!(machine.who(), "built");
        machine.assert_resolves(&report, json!({ "a": "a@1.0.0", "compiler": null }));
        assert!(!exists(
            machine
                .folder(&report)
                .join("../node_modules/.bin/compiler")
        ));
    }
    assert!(!exists(machine.root.join("p/dist")));
}

#[test]
fn npm_run_takes_its_own_flags_anywhere_before_the_scripts_arguments() {
    let machine = Machine::new();
    let scripts = json!({
        "postinstall": "npm run --if-present absent && npm -s run note -- --silent",
        "preabsent": "exit 1",
        "note": "echo > note words:",
    });
    machine.tree("p", &package("p@1.0.0", json!({ "scripts": scripts })));
    let folder = machine.folder(&machine.install("./p --allow-scripts --no-check"));
    let note = fs::read_to_string(folder.join("note")).unwrap();
    assert_eq!(note, "words: --silent\n");
}

#[test]
fn a_failing_script_fails_the_install_unless_its_package_is_optional() {
    let machine = Machine::new();
    let script = "echo no compiler $((6 * 7)) >&2; exit 3";
    depend_on_script(&machine, "dependencies", script);
    machine.refuses("./p --allow-scripts", "a@1.0.0");
    assert_contains(
        machine.plugin("install ./p --allow-scripts").stderr,
        "no compiler 42",
    );

    depend_on_script(&machine, "optionalDependencies", script);
    let report = machine.install("./p --allow-scripts --no-check");
    machine.assert_resolves(&report, json!({ "a": null }));
}

#[test]
fn what_a_script_changes_does_not_reach_the_cache() {
    let machine = Machine::new();
    let script = "echo 'module.exports = 1' > index.js";
    depend_on_script(&machine, "dependencies", script);
    for (flag, exported) in [("--allow-scripts", json!(1)), ("--force", json!("a@1.0.0"))] {
        let report = machine.install(&format!("./p --no-check {flag}"));
        machine.assert_resolves(&report, json!({ "a": exported }));
    }
}

#[test]
fn update_runs_the_scripts_that_an_install_skipped() {
    let machine = Machine::new();
    let scripts = json!({ "scripts": { "postinstall": "echo ran > note" } });
    machine.server.publish(&[package("p@1.0.0", scripts)]);
    let folder = machine.folder(&machine.install("npm:p --no-check"));
    for status in ["updated", "unchanged"] {
        let report = machine.json("update --allow-scripts --no-check");
        assert_eq!(report[0]["status"], status);
        assert!(exists(folder.join("note")));
    }
}

#[test]
fn validate_excuses_only_a_dependency_whose_own_script_was_skipped() {
    let machine = Machine::new();
    let dependency = |id: &str, manifest: Value, source: &str| {
        with(library(id, manifest), json!({ "index.js": source }))
    };
    let throws = "module.exports = () => { throw new Error('no binary'); };";
    let scripted = json!({ "scripts": { "install": "true" }, "dependencies": { "helper": "1" } });
    let unbuilt = "
        exports.throws = () => { throw new Error('not built'); };
        exports.throwsInHelper = () => require('helper')();
        exports.requires = () => require('./build/addon');
        exports.callsBack = (callback) => callback();";
    let esm = json!({ "scripts": { "install": "true" }, "type": "module" });
    machine.server.publish(&[
        dependency("helper@1.0.0", json!({}), throws),
        dependency("unbuilt@1.0.0", scripted, unbuilt),
        dependency("esm@1.0.0", esm, "import 'built-by-script';"),
        dependency("broken@1.0.0", json!({}), "import 'forgotten';"),
    ]);
    let uses =
        json!({ "dependencies": { "unbuilt": "1", "helper": "1", "esm": "1", "broken": "1" } });
    let prelude = "import { createRequire } from 'node:module';
        const require = createRequire(import.meta.url);";
    for (source, code) in [
        ("require('unbuilt').throws()", "not-checked"),
        ("require('unbuilt').throwsInHelper()", "not-checked"),
        ("require('unbuilt').requires()", "not-checked"),
        ("await import('esm')", "not-checked"),
        ("require('helper')()", "load-failed"),
        ("require('unbuilt').callsBack(() => null.x)", "load-failed"),
        ("await import('broken')", "unresolved-import"),
    ] {
        let tree = with(
            package("p@1.0.0", uses.clone()),
            json!({ "index.js": format!("{prelude}{source}") }),
        );
        machine.tree("p", &tree);
        let report = machine.plugin("validate ./p --format json").json();
        let diagnostics = report["results"][0]["diagnostics"].as_array().unwrap();
        let codes = diagnostics.iter().map(|found| &found["code"]);
        let codes: Vec<_> = codes.filter(|code| *code != "install-script").collect();
        assert_eq!(codes, [code], "{source}: {report:#}");
    }
}
