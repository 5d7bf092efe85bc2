//! Finding plugins: folders, order, duplicates, names, settings and targeting.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Run, Sandbox, assert_contains, plugin};

/// Writes a plugin that is named after its path, and whose tool `who` returns that.
fn add(sandbox: &Sandbox, paths: &[&str]) {
    for path in paths {
        sandbox.write(path, plugin(path, "who", &format!("{path:?}")));
    }
}

fn inspect(sandbox: &Sandbox, args: &[&str]) -> Run {
    sandbox.clinch(&[&["plugin", "inspect", "--json"], args].concat())
}

fn names(run: &Run) -> Vec<String> {
    let report = run.json();
    let plugins = report["plugins"].as_array().unwrap();
    plugins
        .iter()
        .map(|plugin| plugin["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn plugins_load_in_clines_order_and_the_last_tool_wins() {
    let sandbox = Sandbox::new();
    let expected = [
        ".cline/plugins/_x.ts",
        ".cline/plugins/10.ts",
        ".cline/plugins/9.js",
        ".cline/plugins/a_b.ts",
        ".cline/plugins/a-b.ts",
        ".cline/plugins/a/b.ts",
        ".cline/plugins/B.ts",
        "home/.cline/plugins/global.ts",
        "home/Documents/Cline/Plugins/documents.ts",
    ];
    add(&sandbox, &expected);
    add(
        &sandbox,
        &[
            ".cline/plugins/.hidden.ts",
            ".cline/plugins/node_modules/x/index.js",
            ".cline/plugins/other-format/index.ts",
            ".cline/plugins/types.d.ts",
            ".cline/plugins/module.mjs",
            "elsewhere.ts",
        ],
    );
    sandbox.write(".cline/plugins/other-format/plugin.json", "{}");
    symlink(
        sandbox.root.join("elsewhere.ts"),
        sandbox.root.join(".cline/plugins/link.ts"),
    )
    .unwrap();

    sandbox.trust();
    assert_eq!(names(&inspect(&sandbox, &[]).success()), expected);
    assert_eq!(sandbox.clinch(&["call", "who"]).json(), expected[8]);
}

#[test]
fn a_package_gives_only_the_entries_that_it_declares() {
    let sandbox = Sandbox::new();
    let entries = [
        ".cline/plugins/p/a.ts",
        ".cline/plugins/p/node_modules/b/b.js",
    ];
    add(&sandbox, &entries);
    add(&sandbox, &[".cline/plugins/p/index.ts"]);
    let manifest = "\u{feff}{ \"cline\": { \"plugins\": [ // both forms\r\n \"./a.ts\", { \"paths\": [\"node_modules/b/b.js\"] }, ] } }";
    sandbox.write(".cline/plugins/p/package.json", manifest);
    sandbox.trust();
    assert_eq!(names(&inspect(&sandbox, &[]).success()), entries);
    assert_eq!(
        names(&inspect(&sandbox, &[".cline/plugins/p"]).success()),
        entries
    );
}

#[test]
fn a_named_folder_prefers_its_index_and_only_named_plugins_load() {
    let sandbox = Sandbox::new();
    add(
        &sandbox,
        &[
            ".cline/plugins/other.ts",
            "a/index.ts",
            "a/index.js",
            "a/helper.ts",
            "b/x.ts",
            "b/y/z.ts",
        ],
    );
    let run = inspect(
        &sandbox,
        &["b", "--plugin", "a", "--plugin", "./b/../b/x.ts"],
    )
    .success();
    assert_eq!(names(&run), ["b/x.ts", "b/y/z.ts", "a/index.ts"]);
}

#[test]
fn an_installed_plugin_is_named_by_its_package_folder_or_file() {
    let sandbox = Sandbox::new();
    let entries = [
        "home/.cline/plugins/_installed/npm/w-0123/package/node_modules/@acme/weather/main.js",
        "home/.cline/plugins/loose.ts",
        "home/.cline/plugins/folder/index.ts",
    ];
    add(&sandbox, &entries);
    add(&sandbox, &["folder/unrelated.ts"]);
    let wrapper = r#"{"name":"@acme/weather","cline":{"plugins":[{"paths":["./package/node_modules/@acme/weather/main.js"]}]}}"#;
    sandbox.write(
        "home/.cline/plugins/_installed/npm/w-0123/package.json",
        wrapper,
    );
    for (name, entry) in ["@acme/weather", "LOOSE", "folder"]
        .into_iter()
        .zip(entries)
    {
        assert_eq!(sandbox.call(name, "who", json!({})), entry);
    }
    assert_eq!(
        inspect(&sandbox, &["lose"]).exits(1).json()["failures"][0]["message"],
        r#"there is no plugin "lose"; did you mean "loose"?"#
    );
}

#[test]
fn what_cannot_be_a_plugin_is_a_failure_that_names_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.md", "");
    sandbox.write("empty/notes.md", "");
    sandbox.write(
        "unbuilt/package.json",
        r#"{"cline":{"plugins":["dist/index.js"]}}"#,
    );
    sandbox.write("garbled/package.json", "{\n  \"cline\": }");
    sandbox.write(
        "misshapen/package.json",
        r#"{"cline":{"plugins":[{"paths":"a.ts"}]}}"#,
    );
    sandbox.write("utf16/package.json", b"\xff\xfe{\0}\0");
    for (path, message) in [
        (
            "./missing.ts",
            "[root]/missing.ts: there is no such file or folder",
        ),
        (
            "notes.md",
            "[root]/notes.md: a plugin's entry must be a .ts or .js file",
        ),
        ("empty", "[root]/empty: it holds no .ts or .js file"),
        (
            "unbuilt",
            "build it, or correct `cline.plugins` in [root]/unbuilt/package.json",
        ),
        (
            "garbled",
            "[root]/garbled/package.json: Unexpected close brace on line 2",
        ),
        (
            "misshapen",
            "[root]/misshapen/package.json: `cline.plugins` is not a list of paths",
        ),
        ("utf16", "[root]/utf16/package.json: it is not UTF-8 text"),
    ] {
        let report = inspect(&sandbox, &[path]).exits(1).json();
        assert_contains(report["failures"][0]["message"].as_str().unwrap(), message);
    }
}

#[test]
fn of_two_plugins_with_one_name_the_later_stays() {
    let sandbox = Sandbox::new();
    let disposing = "setup(api, context) { context.onDispose(() => require('fs').writeFileSync('disposed', 'yes'));";
    sandbox.write(
        ".cline/plugins/a.ts",
        plugin("same", "early", "1").replace("setup(api) {", disposing),
    );
    add(&sandbox, &[".cline/plugins/b.ts"]);
    sandbox.write("home/.cline/plugins/a.ts", plugin("same", "late", "1"));
    sandbox.trust();

    let run = inspect(&sandbox, &[]).success();
    assert_eq!(names(&run), [".cline/plugins/b.ts", "same"]);
    assert_eq!(run.json()["plugins"][1]["tools"][0]["name"], "late");
    assert_contains(
        run.stderr,
        "[home]/.cline/plugins/a.ts replaces [root]/.cline/plugins/a.ts",
    );
    assert_eq!(sandbox.read("disposed"), "yes");
}

#[test]
fn settings_disable_plugins_and_tools() {
    let sandbox = Sandbox::new();
    add(&sandbox, &[".cline/plugins/a.ts", ".cline/plugins/b.ts"]);
    sandbox.trust();
    let write = |text: &str| sandbox.write("home/.cline/data/settings/global-settings.json", text);

    write(
        &json!({ "disabledPlugins": [sandbox.root.join(".cline/plugins/b.ts")], "other": 1 })
            .to_string(),
    );
    assert_eq!(
        sandbox.clinch(&["call", "who"]).json(),
        ".cline/plugins/a.ts"
    );
    assert_eq!(sandbox.call("b", "who", json!({})), ".cline/plugins/b.ts");

    for (settings, error) in [
        (
            "\u{feff}{\r\n\"disabledTools\": [\"who\",] }",
            r#"the tool "who" is disabled"#,
        ),
        (
            r#"{"disabledTools": "who"}"#,
            "global-settings.json: `disabledTools` must be an array of strings",
        ),
        (r#"{"disabledPlugins": ["#, "global-settings.json: "),
    ] {
        write(settings);
        assert_contains(sandbox.clinch(&["call", "who"]).error(), error);
    }
}

#[test]
fn the_cline_variables_move_the_folders() {
    let sandbox = Sandbox::new();
    add(
        &sandbox,
        &["home/.cline/plugins/default.ts", "moved/plugins/moved.ts"],
    );
    sandbox.write(
        "data/settings/global-settings.json",
        r#"{"disabledTools": ["who"]}"#,
    );
    let call = |name, value| sandbox.run(sandbox.command(&["call", "who"]).env(name, value), "");
    assert_eq!(call("CLINE_DIR", "moved").json(), "moved/plugins/moved.ts");
    assert_eq!(
        call("CLINE_DIR", " ").json(),
        "home/.cline/plugins/default.ts"
    );
    assert_contains(call("CLINE_DATA_DIR", "data").error(), "is disabled");
    assert_contains(
        call(
            "CLINE_GLOBAL_SETTINGS_PATH",
            "data/settings/global-settings.json",
        )
        .error(),
        "is disabled",
    );
}

#[test]
fn a_targeted_plugin_is_set_up_only_for_its_provider_and_model() {
    let sandbox = Sandbox::new();
    let targeted = "providerIds: [' acme '], modelIds: ['big', 'small'], capabilities";
    sandbox.write(
        "p.ts",
        plugin("p", "t", "1").replace("capabilities", targeted),
    );
    let call =
        |flags: &[&str]| sandbox.clinch(&[&["call", "t", "--plugin", "p.ts"], flags].concat());
    call(&["--provider", "acme", "--model", "small"]).success();
    for flags in [
        &[][..],
        &["--provider", "acme"],
        &["--provider", "Acme", "--model", "big"],
    ] {
        assert_contains(
            call(flags).error(),
            "applies only with --provider acme and --model big or small",
        );
    }
}
