//! `plugin new`, and the author's guide as a user would follow it.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use crate::peer;
use crate::support::{BINARY, Sandbox, assert_contains, fixture, walk};

#[test]
fn a_new_package_passes_every_check_and_works_in_cline() {
    let sandbox = Sandbox::new();
    sandbox.clinch(&["plugin", "new", "@acme/words"]).success();
    assert_eq!(
        sandbox
            .clinch(&["plugin", "validate", "--strict", "words"])
            .success()
            .stdout,
        "Checked 1 plugin: 0 errors, 0 warnings\n"
    );
    assert_contains(
        sandbox
            .clinch(&["plugin", "test", "words"])
            .success()
            .stdout,
        "2 passed, 0 failed",
    );
    assert_eq!(
        sandbox
            .clinch(&["plugin", "test", "--types"])
            .success()
            .stdout,
        sandbox.read("words/clinch.d.ts")
    );

    let calls = [json!({ "tool": "count_words", "input": { "text": "a b" } })];
    let job = json!({ "plugins": [sandbox.at("words")], "workspace": sandbox.root, "inspect": true, "calls": calls });
    let answer = &peer::ask_cline(&[job])[0];
    assert_eq!(
        (&answer["plugins"][0]["name"], &answer["results"]),
        (
            &json!("@acme/words"),
            &json!([{ "output": { "words": 2 } }])
        )
    );

    // What `npm install` would bring.
    for (name, target) in [
        ("@cline", peer::path("node_modules/@cline")),
        ("@types", peer::path("node_modules/@types")),
    ] {
        fs::create_dir_all(sandbox.at("words/node_modules")).unwrap();
        symlink(target, sandbox.at("words/node_modules").join(name)).unwrap();
    }
    let mut tsc = peer::program("node", &sandbox);
    sandbox
        .run(
            tsc.args([&fixture("node_modules/typescript/bin/tsc"), "-p", "words"]),
            "",
        )
        .success();
}

#[test]
fn a_new_package_replaces_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("taken/notes.txt", "mine");
    for name in ["taken", "taken/notes.txt"] {
        assert_contains(
            sandbox.clinch(&["plugin", "new", name]).exits(1).stderr,
            "it is there already",
        );
    }
    for name in ["My Plugin", "a\"b", "@acme", "_a", "node_modules"] {
        sandbox.clinch(&["plugin", "new", name]).exits(2);
    }
    assert_eq!(walk(&sandbox.root), [sandbox.at("taken/notes.txt")]);

    // A shell that is in the folder must find the files there.
    fs::create_dir(sandbox.at("empty")).unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "\"$0\" plugin new . && cat package.json", BINARY])
        .current_dir(sandbox.at("empty"));
    assert_contains(
        sandbox.run(&mut shell, "").success().stdout,
        r#""name": "empty""#,
    );
}
