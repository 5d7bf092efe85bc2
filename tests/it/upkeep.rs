//! `doctor`, the cache's bound and `cache clean`, and what is shipped beside the binary.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::{BINARY, Sandbox, assert_contains, plugin, walk};

const CACHE: &str = "home/.cline/clinch/cache";

fn download(sandbox: &Sandbox, name: &str, days_ago: u64) {
    let file = sandbox.write(&format!("{CACHE}/downloads-v1/{name}"), vec![1; 600 << 10]);
    let time = SystemTime::now() - Duration::from_secs(days_ago * 24 * 60 * 60);
    File::open(file).unwrap().set_modified(time).unwrap();
}

fn entries(sandbox: &Sandbox, folder: &str) -> usize {
    let folder = sandbox.at(format!("{CACHE}/{folder}"));
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn doctor_reports_a_sound_machine_and_changes_nothing() {
    let sandbox = Sandbox::new();
    let text = sandbox.clinch(&["doctor"]).success().stdout;
    assert_contains(&text, "[home]/.cline/data/settings/cline_mcp_settings.json");
    assert_contains(&text, "Confinement     full: Landlock ABI ");
    assert_contains(&text, "Plugins         0, of which 0 damaged");
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 0);
}

#[test]
fn doctor_finds_damaged_installs_and_settings() {
    let sandbox = Sandbox::new();
    for (name, place) in [
        ("gone", &[][..]),
        ("edited", &["--cwd", "."]),
        ("fine", &[]),
    ] {
        sandbox.write(&format!("{name}.ts"), plugin(name, name, "1"));
        let source = format!("./{name}.ts");
        let install = [&["plugin", "install", &source, "--json"], place].concat();
        let installed = sandbox.clinch(&install).success().json();
        let entry = installed["entryPaths"][0].as_str().unwrap();
        let entry = entry.replace("[home]", "home").replace("[root]/", "");
        match name {
            "gone" => fs::remove_file(sandbox.at(entry)).unwrap(),
            "edited" => drop(sandbox.write(&entry, "// changed")),
            _ => {}
        }
    }
    sandbox.write("home/.cline/clinch/tools.json", "{");
    sandbox.write(".cline/plugins.lock", "{");
    sandbox.write("home/.cline/mcp.json", r#"{"mcpServers": {"empty": {}}}"#);

    let nowhere = sandbox.clinch(&["doctor", "--json", "--workspace", "absent"]);
    assert_contains(nowhere.error(), "it cannot be the workspace");
    let report = sandbox.clinch(&["doctor", "--json"]).exits(1).json();
    assert_eq!(
        (&report["ok"], &report["plugins"]),
        (&json!(false), &json!(3))
    );
    let damaged = report["damaged"].as_array().unwrap();
    let names: Vec<_> = damaged.iter().map(|plugin| &plugin["name"]).collect();
    assert_eq!(names, ["edited", "gone"]);
    assert_contains(damaged[0]["problem"].to_string(), "clinch plugin sync");
    assert_contains(report["problems"][0].to_string(), "mcp.json");
    assert_contains(report["problems"][1].to_string(), "tools.json");
    assert_contains(report["problems"][2].to_string(), "plugins.lock");
}

#[test]
fn cleaning_takes_what_is_stale_or_all_and_leaves_data() {
    let sandbox = Sandbox::new();
    let keep = "require('fs').writeFileSync(process.env.CLINCH_PLUGIN_DATA + '/kept', '')";
    for name in ["a.ts", "b.ts"] {
        sandbox.write(name, plugin("p", "t", keep));
        sandbox.call(name, "t", json!({}));
    }
    let stale =
        || sandbox.clinch(&["doctor", "--json"]).success().json()["cache"]["staleBytes"].clone();
    download(&sandbox, "recent", 1);
    assert_eq!(stale(), 0);

    fs::remove_file(sandbox.at("a.ts")).unwrap();
    download(&sandbox, "old", 40);
    let expected = stale();
    let freed = sandbox.clinch(&["cache", "clean", "--stale", "--json"]);
    assert_eq!(freed.success().json()["freedBytes"], expected);
    assert_eq!(
        ["v1", "downloads-v1"].map(|folder| entries(&sandbox, folder)),
        [1, 1]
    );

    assert_contains(
        sandbox.clinch(&["cache", "clean"]).success().stdout,
        "Freed ",
    );
    assert!(walk(&sandbox.at(CACHE)).is_empty());
    assert_eq!(walk(&sandbox.at("home/.cline/clinch/data")).len(), 2);
    sandbox.call("b.ts", "t", json!({}));
}

#[test]
fn the_least_recently_used_goes_when_the_cache_is_over_its_bound() {
    let sandbox = Sandbox::new();
    for (name, days_ago) in [("newest", 1), ("oldest", 3), ("older", 2)] {
        download(&sandbox, name, days_ago);
    }
    sandbox.write("a.ts", plugin("a", "t", "1"));
    let mut call = sandbox.command(&["call", "t", "--plugin", "a.ts"]);
    sandbox.run(call.env("CLINCH_CACHE_MIB", "1"), "").success();
    let downloads = sandbox.at(format!("{CACHE}/downloads-v1"));
    assert_eq!(walk(&downloads), [downloads.join("newest")]);
    assert_eq!(entries(&sandbox, "v1"), 1);
}

#[test]
fn completions_and_manual_pages_cover_the_commands() {
    let sandbox = Sandbox::new();
    let script = sandbox
        .clinch(&["generate", "completions", "bash"])
        .success();
    let complete = "COMP_WORDS=(clinch plugin roll); COMP_CWORD=2; _clinch clinch roll plugin; echo $COMPREPLY";
    sandbox.write("complete.sh", format!("{}\n{complete}", script.stdout));
    let offered = sandbox.run(Command::new("bash").arg(sandbox.at("complete.sh")), "");
    assert_eq!(offered.success().stdout, "rollback\n");

    sandbox.clinch(&["generate", "man", "pages"]).success();
    assert_contains(sandbox.read("pages/clinch.1"), "clinch\\-serve(1)");
    assert_contains(
        sandbox.read("pages/clinch-plugin-install.1"),
        "\\-\\-allow\\-scripts",
    );
}

#[test]
fn the_embedding_example_lists_and_calls_a_tool() {
    let sandbox = Sandbox::new();
    // `cargo test` builds it, unless it is told to build one test alone.
    let mut example = Command::new(Path::new(BINARY).with_file_name("examples/embed"));
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/word-count.ts");
    example.args([BINARY, plugin, "count_words", r#"{"text": "to be"}"#]);
    example
        .current_dir(&sandbox.root)
        .env_clear()
        .env("HOME", &sandbox.home);
    let printed = sandbox.run(&mut example, "").success().stdout;
    assert_eq!(
        printed.lines().collect::<Vec<_>>(),
        [
            "count_words: Count the words in a text",
            r#"  {"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}"#,
            r#"{"words":2}"#,
        ]
    );
}
