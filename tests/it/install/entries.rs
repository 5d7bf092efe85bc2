//! Which files of a package are plugins, and whether they load.

use serde_json::{Value, json};

use super::machine::Machine;
use super::packages::{answering, package, plain, with};
use crate::support::{assert_contains, plugin};

/// A tree with a plugin at each of these paths.
fn plugins(paths: &[&str]) -> Value {
    paths
        .iter()
        .map(|path| (*path, answering(path, path)))
        .collect()
}

#[track_caller]
fn assert_entries(machine: &Machine, tree: Value, expected: &[&str], guessed: bool) {
    machine.tree("p", &tree);
    let report = machine.install("./p --force");
    let folder = report["installPath"].as_str().unwrap();
    let expected = expected
        .iter()
        .map(|path| format!("{folder}/package/{path}"));
    assert_eq!(report["entryPaths"], expected.collect::<Value>());
    assert_eq!(report["guessedEntries"], guessed);
}

#[test]
fn declared_entries_are_taken_in_both_forms_and_in_order() {
    let declared =
        json!({ "cline": { "plugins": ["./z.ts", { "paths": ["lib/b.js", "./a.ts"] }] } });
    let tree = with(
        plugins(&["a.ts", "lib/b.js", "z.ts", "index.ts"]),
        json!({ "package.json": declared }),
    );
    assert_entries(&Machine::new(), tree, &["z.ts", "lib/b.js", "a.ts"], false);
}

#[test]
fn with_none_declared_the_index_is_guessed_and_that_is_said() {
    let machine = Machine::new();
    assert_entries(
        &machine,
        plugins(&["index.ts", "index.js", "other.ts"]),
        &["index.ts"],
        true,
    );
    let run = machine.plugin("install ./p --force").success();
    assert_contains([run.stdout, run.stderr].concat(), "cline.plugins");
}

#[test]
fn a_scan_passes_over_support_files_tests_and_types() {
    let mut tree = plugins(&[
        "a.ts",
        "lib/b.js",
        "a.test.ts",
        "b.spec.js",
        "test/c.ts",
        "__tests__/d.ts",
        ".hidden.ts",
    ]);
    tree["util.ts"] = json!("export const twice = (n: number) => n * 2;");
    tree["types.d.ts"] = json!("declare const plugin: unknown; export default plugin;");
    tree["vitest.config.ts"] =
        json!("import { defineConfig } from 'vitest'; export default defineConfig({});");
    assert_entries(&Machine::new(), tree, &["a.ts", "lib/b.js"], true);
}

#[test]
fn a_wrong_manifest_is_an_error_and_not_a_reason_to_guess() {
    let machine = Machine::new();
    let outside = machine.write("outside.ts", answering("outside", "outside"));
    for (entries, why) in [
        (json!(["./index.js", "./typo.js"]), "typo.js"),
        (json!(["../outside.ts"]), "outside.ts"),
        (json!([outside]), "outside.ts"),
        (json!(["package.json"]), ".ts"),
        (json!([{ "paths": "index.js" }]), "cline.plugins"),
    ] {
        machine.tree(
            "p",
            &package("p@1.0.0", json!({ "cline": { "plugins": entries } })),
        );
        machine.refuses("./p --no-check", why);
    }
    machine.write("p/package.json", "{ \"cline\": }");
    machine.refuses("./p --no-check", "package.json");
    machine.write("p/package.json", "");
    machine.refuses("./p --no-check", "package.json is empty");
    machine.tree("p", &json!({ "README.md": "" }));
    machine.refuses("./p --no-check", ".ts");
}

#[test]
fn a_plugin_that_does_not_load_leaves_the_old_one_in_place() {
    let machine = Machine::new();
    machine.tree("p", &plain("p@1.0.0"));
    machine.install("./p");
    let in_setup = plugin("p", "who", "1")
        .replace("setup(api) {", "setup(api) { throw new Error('in setup');");
    for (source, why) in [
        ("throw new Error('on import')", "on import"),
        (&in_setup, "in setup"),
        ("import 'undeclared'", "undeclared"),
        ("export default {", "index.js"),
        ("process.exit(0)", "index.js"),
    ] {
        machine.tree("p", &with(plain("p@2.0.0"), json!({ "index.js": source })));
        machine.refuses("./p --force", why);
    }
    assert_eq!(machine.who(), "p@1.0.0");
    assert_eq!(
        machine.install("./p --force --no-check")["version"],
        "2.0.0"
    );
}

#[test]
fn what_a_plugin_prints_while_checked_stays_out_of_the_report() {
    let machine = Machine::new();
    machine.write(
        "p.ts",
        format!("console.log('hello');\n{}", answering("p", "p")),
    );
    assert_eq!(machine.install("./p.ts")["name"], "p");
}
