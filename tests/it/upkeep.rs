//! `doctor`, the cache's bound, `cache clean` and the embedding example.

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
