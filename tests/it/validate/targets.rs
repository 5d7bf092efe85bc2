//! What an argument names, what the flags change, and what a plugin cannot reach.

use std::net::TcpListener;

use serde_json::json;

use super::{BROKEN, CLEAN, WARNED, each, results};
use crate::support::{Sandbox, assert_contains, plugin, walk};

fn labels(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    results(sandbox, args)
        .iter()
        .map(|result| result["plugin"].as_str().unwrap().to_owned())
        .collect()
}

fn collection() -> Sandbox {
    let sandbox = Sandbox::new();
    let declared = r#"{ "cline": { "plugins": [{ "paths": ["./src/main.ts"] }] } }"#;
    for (path, text) in [
        ("all/declared/package.json", declared),
        ("all/declared/src/main.ts", CLEAN),
        ("all/declared/src/unused.ts", "throw 1"),
        ("all/damaged/package.json", "{"),
        ("all/group/indexed/index.ts", CLEAN),
        ("all/group/empty.ts", ""),
        ("all/loose.ts", &format!("import './helper.ts';\n{CLEAN}")),
        ("all/helper.ts", ""),
        ("all/loose.test.ts", "throw 1"),
        ("all/site/package.json", "{}"),
        ("all/site/build.js", "throw 1"),
        ("all/node_modules/a/index.js", CLEAN),
    ] {
        sandbox.write(path, text);
    }
    sandbox
}

const MEMBERS: [&str; 5] = [
    "all/damaged",
    "all/declared",
    "all/group/empty.ts",
    "all/group/indexed",
    "all/loose.ts",
];

#[test]
fn a_folder_gives_its_packages_and_loose_files() {
    let sandbox = collection();
    assert_eq!(labels(&sandbox, &["all"]), MEMBERS);
    assert_eq!(
        labels(&sandbox, &["all/declared", "all/declared/src/main.ts"]),
        ["all/declared", "all/declared/src/main.ts"]
    );
    // In a project, a file has to look like a plugin.
    sandbox.write("package.json", "{}");
    assert!(!labels(&sandbox, &[]).contains(&"all/group/empty.ts".to_owned()));

    sandbox.write("nothing/README.md", "");
    let found = results(&sandbox, &["nothing", "./absent.ts"]);
    assert_eq!(
        [each(&found[0], "code"), each(&found[1], "code")],
        [["missing-entry"], ["install-failed"]]
    );
}

#[test]
fn shards_split_a_collection_with_nothing_left_over() {
    let sandbox = collection();
    let shards = ["1/3", "2/3", "3/3"].map(|shard| labels(&sandbox, &["all", "--shard", shard]));
    assert_eq!(shards.each_ref().map(Vec::len), [2, 2, 1]);
    let mut all = shards.concat();
    all.sort();
    assert_eq!(all, MEMBERS);
    assert!(labels(&sandbox, &["all", "--shard", "9/9"]).is_empty());
    for shard in ["0/3", "4/3", "3", "1/0"] {
        sandbox
            .clinch(&["plugin", "validate", "--shard", shard])
            .exits(2);
    }
}

#[test]
fn warnings_fail_only_when_strict_and_codes_can_be_switched_off() {
    let sandbox = Sandbox::new();
    sandbox.write("warned.ts", WARNED);
    sandbox.write("p/index.ts", BROKEN);
    sandbox.write(
        "p/package.json",
        r#"{ "clinch": { "validate": { "ignore": ["empty-capabilities"] } } }"#,
    );
    let is_ok = |args: &[&str]| results(&sandbox, args)[0]["ok"] == true;
    assert!(is_ok(&["warned.ts"]) && !is_ok(&["warned.ts", "--strict"]));
    assert!(is_ok(&[
        "warned.ts",
        "--strict",
        "--ignore",
        "ignored-field"
    ]));
    assert!(!is_ok(&["p", "--no-package-ignores"]));
    let expected = json!({ "plugin": "p", "ok": true, "loadsInCline": false, "diagnostics": [], "ignored": ["empty-capabilities"] });
    assert_eq!(results(&sandbox, &["p"]), [expected]);
    assert_contains(
        sandbox
            .clinch(&["plugin", "validate", "--ignore", "load-fil"])
            .exits(2)
            .stderr,
        "did you mean \"load-file\"?",
    );
}

#[test]
fn sources_and_installed_plugins_are_checked_and_can_be_the_baseline() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "package/package.json",
        r#"{ "name": "weather", "version": "1.0.0" }"#,
    );
    sandbox.write(
        "package/index.ts",
        plugin("weather", "forecast", "1").replace("manifest", "disabled: true, manifest"),
    );
    let script = "tar -czf weather.tgz package && cd package && git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm one && git tag v1";
    sandbox
        .run(
            std::process::Command::new("sh")
                .args(["-c", script])
                .current_dir(&sandbox.root),
            "",
        )
        .success();
    sandbox
        .clinch(&["plugin", "install", "./weather.tgz"])
        .success();
    sandbox.write("package/index.ts", plugin("weather", "outlook", "1"));

    for source in [
        "./weather.tgz",
        "weather",
        &format!("git+file://{}/package@v1", sandbox.root.display()),
    ] {
        let result = &results(&sandbox, &[source])[0];
        assert_eq!(each(result, "code"), ["ignored-field"], "{source}");
        assert!(
            each(result, "file")[0].ends_with("index.ts")
                && !each(result, "file")[0].contains("staging")
        );
        let compared = &results(&sandbox, &["package", "--baseline", source])[0];
        assert_contains(
            each(compared, "message").concat(),
            "the tool \"forecast\" is gone",
        );
    }

    std::fs::rename(sandbox.at("package"), sandbox.at("weather")).unwrap();
    let compared = &results(&sandbox, &["./weather", "--baseline", "weather"])[0];
    assert_contains(each(compared, "message").concat(), "is gone");
    let itself = sandbox.clinch(&["plugin", "validate", "weather", "--baseline", "./weather"]);
    assert_contains(itself.exits(2).stderr, "the plugin that is being checked");
}

#[test]
fn a_plugin_gets_no_secret_and_no_network_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let (secret, server) = (
        sandbox.write("home/notes/a.ts", "dummy-s3cret ("),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let address = server.local_addr().unwrap();
    let source = format!(
        "import fs from 'node:fs';
        export const later = () => import({secret:?});
        const attempts = [() => fs.readFileSync({secret:?}, 'utf8'), () => process.env.DUMMY_TOKEN, () => fetch('http://{address}'), () => fs.writeFileSync(import.meta.dirname + '/new', '')];
        throw new Error(JSON.stringify(await Promise.allSettled(attempts.map(async (attempt) => attempt()))));"
    );
    sandbox.write("p/index.ts", source);
    sandbox.write("../tmp/keep", "");
    sandbox
        .clinch(&["plugin", "allow", "./p", "--all"])
        .success();
    let mut command = sandbox.command(&["plugin", "validate", "p", "--format", "json"]);
    let run = sandbox.run(
        command
            .env("DUMMY_TOKEN", "dummy-s3cret")
            .env("TMPDIR", sandbox.at("../tmp")),
        "",
    );
    assert!(!format!("{run:?}").contains("dummy-s3cret"), "{run:?}");
    let result = &run.json()["results"][0];
    assert_eq!(
        each(result, "code"),
        ["load-file", "load-network", "load-file", "not-checked"]
    );
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
    assert_eq!(
        (walk(&sandbox.root).len(), walk(&sandbox.at("../tmp")).len()),
        (1, 1)
    );
}

#[test]
fn a_plugin_that_overwhelms_its_worker_costs_only_its_own_result() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.ts",
        format!(
            "export default {}1{}",
            "[".repeat(200_000),
            "]".repeat(200_000)
        ),
    );
    sandbox.write("b.ts", CLEAN);
    let found = results(&sandbox, &[]);
    assert_eq!(
        (each(&found[0], "code"), each(&found[0], "file")),
        (vec!["load-failed"], vec!["a.ts"])
    );
    assert_eq!(found[1]["ok"], true);
}

#[test]
fn a_project_hides_no_plugin_and_names_what_is_passed_over() {
    let sandbox = Sandbox::new();
    for (path, text) in [
        ("package.json", "{}"),
        ("index.js", "build()"),
        ("plugins/a.ts", CLEAN),
        ("plugins/b.ts", "export default { name: 'b', setup() {} }"),
        ("plugins/coverage/package.json", r#"{ "cline": {} }"#),
        (
            "plugins/unbuilt/package.json",
            r#"{ "main": "dist/a.js", "peerDependencies": { "@cline/core": "*" } }"#,
        ),
        ("util/package.json", "{}"),
        ("util/index.ts", "export const helper = () => 1"),
    ] {
        sandbox.write(path, text);
    }
    assert_eq!(
        labels(&sandbox, &[]),
        [
            "plugins/a.ts",
            "plugins/b.ts",
            "plugins/coverage",
            "plugins/unbuilt"
        ]
    );
    assert_contains(
        sandbox.clinch(&["plugin", "validate"]).stderr,
        "passed over ./util,",
    );
}

#[test]
fn a_rejection_that_setup_leaves_unhandled_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.ts",
        CLEAN.replace(
            "} }",
            "}, setup() { Promise.reject(new Error('floating')) } }",
        ),
    );
    assert_eq!(each(&results(&sandbox, &[])[0], "code"), ["setup-failed"]);
}
