//! Which files count as shipped, against npm's and git's own answers.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use super::{CLEAN, each, results};
use crate::peer;
use crate::support::{Sandbox, assert_contains};

const FILES: [&str; 8] = [
    "a.ts",
    "b.js",
    "main.js",
    "lib/a.ts",
    "lib/B.js",
    "lib/deep/c.ts",
    "lib/deep/c.test.ts",
    "other/lib/d.ts",
];

/// Its entry imports each of `FILES`, in a tool, so that each one that is missing is reported.
fn write_package(sandbox: &Sandbox, name: &str, mut manifest: Value) {
    FILES
        .iter()
        .for_each(|file| drop(sandbox.write(&format!("{name}/{file}"), "")));
    let imports: String = FILES
        .iter()
        .map(|file| {
            format!(
                "export const load{} = () => import('./{file}');\n",
                file.replace(['/', '.'], "_")
            )
        })
        .collect();
    let plugin = CLEAN.replace("'p'", &format!("{name:?}"));
    sandbox.write(&format!("{name}/index.ts"), imports + &plugin);
    (manifest["name"], manifest["version"]) = (name.into(), "1.0.0".into());
    sandbox.write(&format!("{name}/package.json"), manifest.to_string());
}

fn shipped(result: &Value) -> BTreeSet<&'static str> {
    assert!(
        each(result, "code")
            .iter()
            .all(|code| *code == "unshipped-file"),
        "{result}"
    );
    let is_missing = |file: &str| {
        each(result, "message")
            .iter()
            .any(|message| message.starts_with(&format!("{file} ")))
    };
    FILES.into_iter().filter(|file| !is_missing(file)).collect()
}

#[test]
fn a_package_for_npm_ships_what_npm_packs() {
    let sandbox = Sandbox::new();
    let cases = [
        (json!({ "files": ["index.ts", "lib"] }), vec![]),
        (json!({ "files": ["*.ts"], "main": "./main.js" }), vec![]),
        (json!({ "files": ["./index.ts", "lib/*"] }), vec![]),
        (json!({ "files": ["index.ts", "lib/!(*.test).ts"] }), vec![]),
        (json!({ "files": ["**/*.ts", "!**/*.test.ts"] }), vec![]),
        (
            json!({ "files": ["index.ts", "lib/", "!lib/deep"], "bin": { "b": "b.js" } }),
            vec![],
        ),
        (
            json!({ "files": ["index.ts", "lib/**/*.{ts,js}"] }),
            vec![(".gitignore", "lib")],
        ),
        (
            json!({ "files": ["index.ts", "lib", "lib/a.ts"] }),
            vec![("lib/.gitignore", "a.ts\nb.js")],
        ),
        (
            json!({ "main": "main.js" }),
            vec![
                (".npmignore", "*.js\r\n/lib/deep\r\n"),
                (".gitignore", "a.ts"),
            ],
        ),
        (
            json!({}),
            vec![
                (".npmignore", "*.ts\n!index.ts\n!lib/a.ts"),
                ("other/.npmignore", "!d.ts"),
            ],
        ),
    ];
    let names: Vec<_> = (0..cases.len()).map(|index| format!("p{index}")).collect();
    for (name, (manifest, rules)) in names.iter().zip(&cases) {
        write_package(&sandbox, name, manifest.clone());
        rules
            .iter()
            .for_each(|(file, text)| drop(sandbox.write(&format!("{name}/{file}"), text)));
    }
    let folders: Vec<_> = names.iter().map(|name| sandbox.at(name)).collect();
    let packed = peer::packed_by_npm(
        &sandbox,
        &folders
            .iter()
            .map(|folder| folder.as_path())
            .collect::<Vec<_>>(),
    );
    for ((result, packed), case) in results(&sandbox, &["."]).iter().zip(packed).zip(cases) {
        let expected = FILES
            .into_iter()
            .filter(|file| packed.iter().any(|path| path == file));
        assert_eq!(shipped(result), expected.collect(), "{case:?}");
    }
}

#[test]
fn any_other_ships_what_git_would_commit() {
    let sandbox = Sandbox::new();
    let git = |args: &str| {
        sandbox
            .run(
                Command::new("git")
                    .args(args.split(' '))
                    .current_dir(&sandbox.root)
                    .env("HOME", &sandbox.home),
                "",
            )
            .success()
            .stdout
    };
    write_package(&sandbox, "p", json!({ "private": true, "files": [] }));
    git("init --quiet");
    sandbox.write(".gitignore", "\u{feff}*.js\r\n/p/other\r\n");
    sandbox.write(".git/info/exclude", "*.test.ts\n");
    sandbox.write("p/lib/.gitignore", "!B.js\n/a.ts\n");
    git("add --force p/main.js");
    git("add .");
    let tracked = git("ls-files");
    let expected: BTreeSet<_> = FILES
        .into_iter()
        .filter(|file| tracked.lines().any(|path| path == format!("p/{file}")))
        .collect();
    assert_eq!(expected.len(), 4);
    let result = &results(&sandbox, &["p"])[0];
    assert_eq!(shipped(result), expected);
    assert_contains(
        each(result, "message").concat(),
        "b.js would not be shipped: ../.gitignore ignores `*.js`",
    );

    // A repository that ignores the whole package is not the one that ships it.
    sandbox.write(".gitignore", "*\n");
    sandbox.write("q/index.ts", CLEAN);
    assert_eq!(results(&sandbox, &["q"])[0]["ok"], true);
}

#[test]
fn an_import_from_outside_the_package_is_not_shipped() {
    let sandbox = Sandbox::new();
    sandbox.write("shared/util.ts", "");
    sandbox.write(
        "p/index.ts",
        format!("import '../shared/util.js';\n{CLEAN}"),
    );
    let message = "../shared/util.ts would not be shipped: it is not a part of the package";
    assert_eq!(each(&results(&sandbox, &["p"])[0], "message"), [message]);
}

#[test]
fn a_dependency_outside_the_package_is_not_shipped() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "lib/package.json",
        r#"{ "name": "lib", "version": "1.0.0" }"#,
    );
    sandbox.write("p/index.ts", CLEAN);
    let manifest = json!({ "name": "p", "dependencies": { "lib": "file:../lib" } });
    sandbox.write("p/package.json", manifest.to_string());
    assert_eq!(
        each(&results(&sandbox, &["p"])[0], "code"),
        ["unshipped-file"]
    );
    let stderr = sandbox.clinch(&["plugin", "pack", "p"]).exits(1).stderr;
    assert_contains(stderr, "the dependency lib would not be shipped");
}

#[test]
fn what_it_touches_is_named_without_the_temporary_copy() {
    let sandbox = Sandbox::new();
    let touches = "import fs from 'node:fs'; import os from 'node:os';
        try { fs.readFileSync(import.meta.dirname + '/../../notes') } catch {}
        fs.mkdirSync(os.homedir() + '/a/b', { recursive: true });";
    sandbox.write("p/index.ts", format!("{touches}\n{CLEAN}"));
    let result = &results(&sandbox, &["p"])[0];
    let mut messages = each(result, "message");
    messages.sort();
    assert_eq!(
        messages,
        [
            "it tries to read p/../../notes while it loads",
            "it tries to write ~/a, which its package does not ask for",
            "it tries to write ~/a/b while it loads"
        ]
    );
}
