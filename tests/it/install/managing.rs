//! Listing, replacing, disabling and removing, with installs by clinch, by Cline and by hand.

use std::fs;

use serde_json::{Value, json};

use super::machine::{Machine, STORE, column, exists, pick};
use super::packages::{answering, plain, with};
use crate::support::{assert_contains, walk};

const SETTINGS: &str = "home/.cline/data/settings/global-settings.json";

/// Lays out a package as Cline's installer does, with no record of its source.
pub fn install_as_cline(machine: &Machine, folder: &str, name: &str) {
    let entry = format!("package/node_modules/{name}/index.js");
    let cline = json!({ "plugins": [{ "paths": [format!("./{entry}")] }] });
    let tree = json!({
        "package.json": { "name": name, "private": true, "cline": cline },
        "package/package.json": { "name": "cline-plugin-install", "dependencies": { name: "1.2.0" } },
        format!("package/node_modules/{name}/package.json"): { "name": name, "version": "1.2.0" },
        entry: answering(name, "by cline"),
    });
    machine.tree(folder, &tree);
}

fn item(machine: &Machine, name: &str) -> Value {
    let list = machine.json("list");
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name);
    found
        .unwrap_or_else(|| panic!("{name} is not in {list}"))
        .clone()
}

#[test]
fn list_tells_source_version_scope_and_installer_and_runs_no_plugin() {
    let machine = Machine::new();
    assert_eq!(machine.json("list"), json!([]));
    let spy = "require('fs').writeFileSync(process.env.HOME + '/ran', 'yes')";
    machine
        .server
        .publish(&[with(plain("a@1.2.0"), json!({ "index.js": spy }))]);
    let repository = machine.server.repository("o/b");
    let commit = repository.commit(&plain("b@2.0.0"));
    let report = machine.install("npm:a@^1 --no-check");
    machine.install(&format!("{} --cwd . --no-check", repository.url));
    install_as_cline(&machine, &format!("{STORE}/npm/c-0123456789ab"), "c");
    machine.write(&format!("{STORE}/remote/d.ts-0123456789ab/d.ts"), spy);
    machine.write(&format!("{STORE}/.tmp/1-2-0123456789ab/half.ts"), spy);
    machine.write(".cline/plugins/e.ts", spy);

    for (name, expected) in [
        ("a", json!(["npm:a@^1", "1.2.0", null, "global", "clinch"])),
        (
            "b",
            json!([repository.url, "2.0.0", commit, "project", "clinch"]),
        ),
        (
            "c",
            json!(["npm:c@1.2.0", "1.2.0", null, "global", "cline"]),
        ),
        ("d", json!([null, null, null, "global", "cline"])),
        ("e", json!([null, null, null, "project", "hand"])),
    ] {
        assert_eq!(
            pick(
                &item(&machine, name),
                "source version commit scope installedBy"
            ),
            expected
        );
    }
    let paths = "installPath entryPaths";
    assert_eq!(pick(&item(&machine, "a"), paths), pick(&report, paths));
    assert_eq!(
        machine.listed("state"),
        json!(["enabled", "enabled", "enabled", "enabled", "untrusted"])
    );
    let text = machine.plugin("list").success().stdout;
    for part in ["npm:a@^1", "1.2.0", &commit[..7], "project"] {
        assert_contains(&text, part);
    }
    let config = machine
        .clinch(&["config", "plugins", "--json"])
        .success()
        .stdout;
    assert_contains(config, report["entryPaths"][0].as_str().unwrap());
    assert_eq!(machine.read("home/ran"), "");
}

#[test]
fn a_damaged_install_hides_no_other_and_can_be_removed() {
    let machine = Machine::new();
    let [_, b, c, d] = ["a", "b", "c", "d"].map(|name| {
        machine.tree(name, &plain(&format!("{name}@1.0.0")));
        machine.path(&machine.install(&format!("./{name} --no-check"))["installPath"])
    });
    fs::remove_file(b.join("package/index.js")).unwrap();
    fs::write(c.join("package.json"), "{").unwrap();
    fs::write(d.join(".clinch.json"), "{").unwrap();

    assert_eq!(item(&machine, "a")["state"], "enabled");
    assert_contains(item(&machine, "b")["problem"].to_string(), "index.js");
    for name in ["b", "c"] {
        assert_eq!(item(&machine, name)["state"], "damaged");
    }
    assert_eq!(machine.call("a", "who", json!({})), "a@1.0.0");
    machine.install("./b --force --no-check");
    machine.json("uninstall c");
    machine.json("uninstall d");
    assert_eq!(machine.listed("state"), json!(["enabled", "enabled"]));
}

#[test]
fn a_cline_install_is_listed_whatever_its_npm_manifest_holds() {
    let machine = Machine::new();
    let folder = format!("{STORE}/npm/c-0123456789ab");
    install_as_cline(&machine, &folder, "c");
    for manifest in ["[]", r#"{ "dependencies": [] }"#] {
        machine.write(&format!("{folder}/package/package.json"), manifest);
        assert_eq!(machine.listed("source"), json!(["npm:c@1.2.0"]));
    }
}

#[test]
fn the_same_plugin_is_replaced_only_under_force_and_never_doubled() {
    let machine = Machine::new();
    machine
        .server
        .publish(&[plain("p@1.0.0"), plain("p@2.0.0")]);
    let repository = machine.server.repository("o/other-name");
    repository.commit(&plain("p@3.0.0"));
    machine.install("npm:p@1.0.0");
    for (source, version) in [
        ("npm:p@1.0.0", "1.0.0"),
        ("npm:p@2", "2.0.0"),
        (&repository.url, "3.0.0"),
        (
            &format!(
                "{}@main --no-check",
                repository.url.trim_end_matches(".git")
            ),
            "3.0.0",
        ),
    ] {
        machine.refuses(source, "--force");
        machine.install(&format!("{source} --force"));
        assert_eq!(machine.listed("version"), json!([version]));
    }
}

#[test]
fn clines_installs_run_and_are_replaced_and_removed() {
    let machine = Machine::new();
    machine.server.publish(&[
        plain("@acme/my-plugin@1.2.0"),
        plain("@acme/my-plugin@2.0.0"),
    ]);
    let folder = format!("{STORE}/npm/acme-my-plugin-e8dca1c03a61");
    install_as_cline(&machine, &folder, "@acme/my-plugin");
    assert_eq!(machine.who(), "by cline");
    assert_eq!(
        column(&machine.json("update"), "status"),
        json!(["unchanged"])
    );
    machine.refuses("npm:@acme/my-plugin@1.2.0", "--force");
    machine.refuses("npm:@acme/my-plugin@2", "--force");

    machine.install("npm:@acme/my-plugin@2 --force");
    assert_eq!(machine.listed("installedBy"), json!(["clinch"]));
    machine.json("rollback @acme/my-plugin");
    assert_eq!(machine.who(), "by cline");
    assert_eq!(
        machine.json("uninstall @ACME/My-Plugin")["installPath"],
        folder.replacen("home", "[home]", 1)
    );
    assert_eq!(machine.json("list"), json!([]));
}

#[test]
fn grants_outlive_the_replacing_of_clines_copy_beside_ours() {
    let machine = Machine::new();
    machine
        .server
        .publish(&[plain("p@1.2.0"), plain("p@2.0.0")]);
    machine.install("npm:p@1");
    machine.json("allow p --env DUMMY");
    install_as_cline(&machine, &format!("{STORE}/npm/p-0123456789ab"), "p");
    machine.install("npm:p@2 --force");
    assert_eq!(machine.listed("installedBy"), json!(["clinch"]));
    assert_contains(machine.plugin("permissions p").success().stdout, "DUMMY");
}

#[test]
fn update_skips_a_file_that_cline_installed() {
    let machine = Machine::new();
    machine.write(
        &format!("{STORE}/local/p.ts-0123456789ab/p.ts"),
        answering("p", "p"),
    );
    assert_eq!(machine.json("update")[0]["status"], "skipped");
}

#[test]
fn uninstall_leaves_nothing_of_the_plugin() {
    let machine = Machine::new();
    machine
        .server
        .publish(&[plain("weather@1.0.0"), plain("weather@2.0.0")]);
    machine.install("npm:weather@1 --no-check");
    let installed = machine.install("npm:weather@2 --force --no-check");
    machine.json("disable weather");
    assert_contains(machine.plugin("uninstall wether --json").error(), "weather");

    let removed = machine.json("uninstall weather");
    let fields = "name installPath entryPaths";
    assert_eq!(pick(&removed, fields), pick(&installed, fields));
    assert_eq!(removed["removedPaths"][0], installed["installPath"]);
    let plugins = machine.at("home/.cline/plugins");
    let kept = [".clinch/.gitignore", ".clinch/lock"].map(|file| plugins.join(file));
    assert_eq!(walk(&plugins), kept);
    assert!(!exists(plugins.join("_installed/npm")));
    assert!(!machine.read(SETTINGS).contains("weather"));
    machine.plugin("rollback weather").exits(1);
}

#[test]
fn a_hand_placed_plugin_can_be_disabled_but_not_uninstalled() {
    let machine = Machine::new();
    let file = machine.write("home/.cline/plugins/mine.ts", answering("mine", "mine"));
    assert_contains(machine.plugin("uninstall mine --json").error(), "mine.ts");
    assert!(exists(file));
    assert_eq!(machine.json("disable mine")["state"], "disabled");
    machine.clinch(&["call", "who"]).exits(1);
}

#[test]
fn disabling_edits_only_its_own_part_of_clines_settings() {
    let machine = Machine::new();
    machine.tree("p", &plain("p@1.0.0"));
    let entry = machine.path(&machine.install("./p")["entryPaths"][0]);
    let settings = || serde_json::from_str::<Value>(&machine.read(SETTINGS)).unwrap();
    let others = json!({ "telemetryOptOut": true, "disabledTools": ["x"] });
    machine.write(SETTINGS, others.to_string());

    for _ in 0..2 {
        assert_eq!(machine.json("disable p")["state"], "disabled");
    }
    assert_eq!(
        settings(),
        with(others.clone(), json!({ "disabledPlugins": [entry] }))
    );
    machine.clinch(&["call", "who"]).exits(1);
    assert_eq!(machine.json("enable p")["state"], "enabled");
    assert_eq!(settings(), others);
    assert_eq!(machine.who(), "p@1.0.0");

    machine.write(SETTINGS, "{ broken");
    assert_contains(
        machine.plugin("disable p --json").error(),
        "global-settings.json",
    );
    assert_eq!(machine.read(SETTINGS), "{ broken");
}

#[test]
fn a_disabled_plugin_stays_so_through_replace_update_and_rollback() {
    let machine = Machine::new();
    machine
        .server
        .publish(&[plain("p@1.0.0"), plain("p@2.0.0")]);
    machine.install("npm:p@1 --no-check");
    machine.json("disable p");
    let is_disabled_at = |version| {
        assert_eq!(
            pick(&item(&machine, "p"), "version state"),
            json!([version, "disabled"])
        );
    };
    machine.install("npm:p@2 --force --no-check");
    is_disabled_at("2.0.0");
    let mut moved = with(
        plain("p@2.1.0"),
        json!({ "moved.js": answering("p", "moved") }),
    );
    moved["package.json"]["cline"]["plugins"] = json!(["moved.js"]);
    machine.server.publish(&[moved]);
    machine.json("update");
    is_disabled_at("2.1.0");
    machine.json("rollback p");
    is_disabled_at("2.0.0");
    machine.json("enable p");
    assert!(!machine.read(SETTINGS).contains("disabledPlugins"));
}

#[test]
fn a_plugin_that_was_disabled_while_damaged_stays_so_until_it_is_enabled() {
    let machine = Machine::new();
    machine.server.publish(&[plain("p@1.0.0")]);
    let install = || machine.install("npm:p --force --no-check");
    let state = || item(&machine, "p")["state"].clone();
    let is_listed = || machine.read(SETTINGS).contains("disabledPlugins");

    std::fs::remove_file(machine.path(&install()["entryPaths"][0])).unwrap();
    machine.json("disable p");
    let manifest = machine.path(&install()["installPath"]).join("package.json");
    assert_eq!(state(), "disabled");
    machine.json("enable p");
    assert!(!is_listed());

    let intact = std::fs::read(&manifest).unwrap();
    std::fs::write(&manifest, "{ broken").unwrap();
    machine.json("disable p");
    install();
    assert_eq!(state(), "disabled");
    machine.json("enable p");

    std::fs::write(&manifest, "{ broken").unwrap();
    machine.json("disable p");
    std::fs::write(&manifest, intact).unwrap();
    assert_eq!(state(), "disabled");
    assert_eq!(
        machine.clinch(&["plugin", "inspect", "--json"]).json()["plugins"],
        json!([])
    );
    install();
    assert_eq!(state(), "disabled");
    machine.json("enable p");
    assert!(!is_listed());
}

#[test]
fn a_name_in_both_scopes_needs_cwd() {
    let machine = Machine::new();
    machine.tree("p", &plain("p@1.0.0"));
    machine.install("./p --no-check");
    machine.install("./p --no-check --cwd .");
    for command in ["uninstall", "disable", "enable", "rollback"] {
        assert_contains(
            machine.plugin(&format!("{command} p --json")).error(),
            "names several plugins",
        );
    }
    assert_eq!(machine.json("disable p --cwd .")["scope"], "project");
    machine.json("uninstall p --cwd .");
    assert_eq!(
        pick(&item(&machine, "p"), "scope state"),
        json!(["global", "enabled"])
    );
}

#[test]
fn a_package_whose_folder_looks_like_a_cline_installs_is_another_plugin() {
    let machine = Machine::new();
    machine.server.publish(&[plain("acme-my-plugin@1.0.0")]);
    let folder = format!("{STORE}/npm/acme-my-plugin-e8dca1c03a61");
    install_as_cline(&machine, &folder, "@acme/my-plugin");
    machine.install("npm:acme-my-plugin --no-check");
    assert_eq!(machine.listed("installedBy").as_array().unwrap().len(), 2);
}

#[test]
fn a_store_inside_the_folder_is_not_copied_into_itself() {
    let machine = Machine::new();
    machine.tree("p", &plain("p@1.0.0"));
    for _ in 0..2 {
        let run = machine.plugin_with("install ./p --force --no-check --json", |it| {
            it.env("CLINE_DIR", machine.root.join("p/store"))
        });
        let package = machine.folder(&run.success().json());
        assert!(!exists(package.join("store/plugins")));
    }
}
