//! The tools in `tests/peer`: Node, npm and the published Cline SDK.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use serde::Serialize;
use serde_json::{Value, json};

use crate::support::{Run, Sandbox, assert_contains, through};

pub fn path(inner: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/peer")
        .join(inner);
    assert!(
        path.exists(),
        "{inner} is not installed; run scripts/test-tools"
    );
    path
}

/// `name` is one of the programs in `node_modules/.bin`. It runs in the workspace.
pub fn program(name: &str, sandbox: &Sandbox) -> Command {
    let bin = path("node_modules/.bin");
    let mut command = Command::new(path(&format!("node_modules/.bin/{name}")));
    command
        .current_dir(&sandbox.root)
        .env_clear()
        .env("HOME", &sandbox.home)
        .env("TMPDIR", &sandbox.home);
    command.env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    command
}

/// Runs the test again with no network but its own loopback, and with whatever it starts ending
/// when it does. False in the outer run.
pub fn is_isolated() -> bool {
    const MARK: &str = "CLINCH_TEST_IS_ISOLATED";
    if env::var_os(MARK).is_some() {
        return true;
    }
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--net",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]);
    command.args([
        "sh",
        "-c",
        "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && timeout 600 \"$@\"",
        "-",
    ]);
    command.arg(env::current_exe().unwrap()).env(MARK, "1");
    command.args(["--exact", thread::current().name().unwrap()]);
    assert_contains(
        Sandbox::new().run(&mut command, "").success().stdout,
        "1 passed",
    );
    false
}

/// The Cline CLI, with no network. The daemon that it may start ends with it.
pub fn cline(sandbox: &Sandbox, args: &[&str]) -> Run {
    sandbox.run(&mut cline_command(sandbox, args), "")
}

fn cline_command(sandbox: &Sandbox, args: &[&str]) -> Command {
    let inner = program("cline", sandbox);
    let apart = [
        "--net",
        "--map-root-user",
        "--pid",
        "--fork",
        "--mount-proc",
    ];
    let mut command = through("unshare", &apart, &inner);
    command.args(args);
    // Its own limit is too short for a busy machine.
    command.env("CLINE_PLUGIN_IMPORT_TIMEOUT_MS", "120000");
    command
}

/// Has the CLI find these entries where they lie, which is given relative to the workspace.
pub fn show_to_cli(sandbox: &Sandbox, entries: &[String]) {
    let paths: Vec<_> = entries.iter().map(|entry| sandbox.at(entry)).collect();
    let package = json!({ "cline": { "plugins": [{ "paths": paths }] } });
    sandbox.write("home/.cline/plugins/all/package.json", package.to_string());
}

/// Loads the entries in one run of the CLI, on Bun, and gives the error of each that fails.
pub fn failures_in_cli(sandbox: &Sandbox, entries: &[String]) -> Vec<Option<Value>> {
    show_to_cli(sandbox, entries);
    // The CLI exits before a pipe has taken all of a long answer.
    let answer = sandbox.at("home/tools.json");
    let redirect = ["-c", r#"exec "$@" > "$0""#, answer.to_str().unwrap()];
    let cli = cline_command(sandbox, &["config", "tools", "--json"]);
    sandbox
        .run(&mut through("sh", &redirect, &cli), "")
        .success();
    let listed: Vec<Value> = serde_json::from_slice(&fs::read(answer).unwrap()).unwrap();
    let failure = |entry: &String| {
        let is_its = |item: &&Value| {
            item["type"] == "plugin_failure" && item["path"] == json!(sandbox.at(entry))
        };
        Some(listed.iter().find(is_its)?["error"].clone())
    };
    entries.iter().map(failure).collect()
}

/// An answer for each job. `driver.mjs` describes both.
pub fn ask_cline(jobs: &[impl Serialize]) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let mut command = program("node", &sandbox);
    command.arg(path("driver.mjs")).arg(json!(jobs).to_string());
    // jiti would leave its cache in the fixtures.
    let stdout = sandbox
        .run(command.env("JITI_FS_CACHE", "false"), "")
        .success()
        .stdout;
    let answers: Vec<_> = stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(answers.len(), jobs.len(), "{stdout}");
    answers
}

/// The files that `npm pack` would take from each folder.
pub fn packed_by_npm(sandbox: &Sandbox, folders: &[&Path]) -> Vec<Vec<String>> {
    let mut npm = program("npm", sandbox);
    npm.args([
        "pack",
        "--dry-run",
        "--json",
        "--ignore-scripts",
        "--offline",
    ])
    .args(folders);
    let packs = sandbox.run(&mut npm, "").success().json();
    let files = |pack: &Value| {
        pack["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| file["path"].as_str().unwrap().to_owned())
            .collect()
    };
    packs.as_array().unwrap().iter().map(files).collect()
}
