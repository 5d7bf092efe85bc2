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

    check_types(&sandbox, "words");
}

fn check_types(sandbox: &Sandbox, package: &str) {
    // What `npm install` would bring.
    let modules = sandbox.at(package).join("node_modules");
    fs::create_dir_all(&modules).unwrap();
    for name in ["@cline", "@types"] {
        symlink(peer::path("node_modules").join(name), modules.join(name)).unwrap();
    }
    let tsc = [&fixture("node_modules/typescript/bin/tsc"), "-p", package];
    sandbox
        .run(peer::program("node", sandbox).args(tsc), "")
        .success();
}

#[test]
fn a_new_guard_passes_every_check_and_holds_for_any_input() {
    let sandbox = Sandbox::new();
    sandbox
        .clinch(&["plugin", "new", "guard", "--template", "guard"])
        .success();
    sandbox
        .clinch(&["plugin", "validate", "--strict", "guard"])
        .success();
    let test = r#"import { loadPlugin } from "clinch:test";
        import assert from "node:assert/strict";
        import { test } from "node:test";
        test("odd input", async () => {
          const plugin = await loadPlugin();
          const allows = async (name, input) => (await plugin.passToolCall(name, input, { validate: false })).allowed;
          const split = { command: "git", args: ["-C", "a", "push", "origin", "+main"] };
          for (const input of [[split], { commands: split }, { commands: ["ls", split] }]) assert.ok(!await allows("run_commands", input));
          assert.ok(!await allows("apply_patch", "*** Update File: a\n*** Move to: yarn.lock\n"));
          for (const line of ["git push \\\n --force", "git push origin '+main'"]) assert.ok(!await allows("run_commands", line));
          assert.ok(await allows("run_commands", "git commit -m 'no push -f'"));
          assert.ok(await allows("run_commands", "git push --follow-tags && rm -f a"));
          for (const name of ["run_commands", "editor", "apply_patch"])
            for (const input of [null, 1, [null], { path: 1, input: {}, commands: [[]], args: 2 }]) assert.ok(await allows(name, input));
        });"#;
    sandbox.write("guard/odd.test.ts", test);
    let run = sandbox.clinch(&["plugin", "test", "guard"]).success();
    assert_contains(run.stdout, "3 passed, 0 failed");
    fs::remove_file(sandbox.at("guard/odd.test.ts")).unwrap();
    check_types(&sandbox, "guard");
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
