//! The workflows that users are given, and how they come by clinch.

mod action;
mod installer;
mod linkage;
mod release;

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use super::CLEAN;
use crate::support::{Sandbox, assert_contains, plugin, through};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts");

fn source(path: &str) -> String {
    fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A command for `sh`, in the sandbox's bare environment.
fn shell(sandbox: &Sandbox, line: &str) -> Command {
    through("sh", &["-c", line], &sandbox.command(&[]))
}

/// A fork's pull request gets no variables or secrets, and could bring an action of its own.
#[track_caller]
fn assert_fit_for_forks(workflow: &str) {
    for unfit in ["vars.", "secrets.", "uses: ./", "pull_request_target"] {
        assert!(!workflow.contains(unfit), "{unfit} in:\n{workflow}");
    }
}

#[test]
fn a_new_packages_workflow_names_the_action_literally() {
    let sandbox = Sandbox::new();
    let new = |name, action| sandbox.clinch(&["plugin", "new", name, "--action", action]);
    assert_eq!(new("a", "acme/clinch@v1.2").success().stderr, "");
    let workflow = sandbox.read("a/.github/workflows/ci.yml");
    assert_contains(&workflow, "uses: acme/clinch@v1.2\n");
    assert_fit_for_forks(&workflow);
    for action in ["acme/clinch", "clinch@v1", "a/b@c\nrun: x", "a/b@${{ x }}"] {
        new("b", action).exits(2);
    }

    // Unless the build knows its repository, the user is told what to replace.
    let stderr = sandbox.clinch(&["plugin", "new", "c"]).success().stderr;
    let workflow = sandbox.read("c/.github/workflows/ci.yml");
    let [is_told, is_left] =
        [stderr, workflow].map(|it| it.contains("OWNER_OF_CLINCH/clinch@COMMIT"));
    assert_eq!(is_told, is_left);
}

#[test]
fn the_collection_workflow_suits_forks_and_private_repositories() {
    let workflow = source("docs/guides/collection-workflow.yml");
    assert_fit_for_forks(&workflow);
    for permission in ["actions: read", "contents: read", "security-events: write"] {
        assert_contains(&workflow, &format!("\n  {permission}\n"));
    }
}

#[test]
fn a_pull_request_cannot_choose_its_baseline_or_where_the_report_goes() {
    let workflow = source("docs/guides/collection-workflow.yml");
    let value = |key: &str| {
        let mut lines = workflow.lines().map(str::trim);
        let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(": "));
        value.unwrap().replace("${{ runner.temp }}", "../runner")
    };
    let sandbox = Sandbox::new();
    let run = |line: &str| {
        let mut command = shell(&sandbox, line);
        command.env("RUNNER_TEMP", sandbox.at("../runner"));
        command.env("SHARD", "").env("STRICT", "true");
        for input in ["plugins", "baseline", "arguments", "sarif"] {
            command.env(input.to_uppercase(), value(input));
        }
        sandbox.run(&mut command, "")
    };
    let identity = "[user]\nname = Test\nemail = test@example.test\n";
    sandbox.write("home/.gitconfig", identity);
    sandbox.write("plugins/a/index.ts", plugin("p", "dropped", "1"));
    run("git init -qb main && git add . && git commit -qm base && git switch -qc fork").success();
    sandbox.write("plugins/a/index.ts", CLEAN);
    for path in [".baseline", "baseline", "clinch.sarif"] {
        symlink("plugins", sandbox.at(path)).unwrap();
    }
    run("git add . && git commit -qm fork && git switch -qd main && git merge --no-ff -m merge fork")
        .success();
    // `shell` has the binary as its $0.
    run(r#"mkdir -p ../runner/clinch-bin && ln -s "$0" ../runner/clinch-bin/clinch"#).success();

    run(&value("run")).success();
    let gate = run(&format!("'{SCRIPTS}/action' validate")).exits(1);
    assert_contains(gate.stdout, "dropped");
    assert_contains(sandbox.read(&value("sarif_file")), "dropped");
    assert_eq!(run("git status --porcelain").success().stdout, "");
}
