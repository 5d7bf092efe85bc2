//! The steps with which the action comes by its binary.

use super::release::{CHECKOUT, FAULTS, RELEASED, Release};
use super::source;
use crate::support::{Run, assert_contains};

const INSTALLED: &str = "runner/clinch-bin/clinch";

/// Runs `line` as a runner would a step, with `action` standing for the action's script.
fn step(release: &Release, line: &str) -> Run {
    let sandbox = &release.sandbox;
    let script = format!("{CHECKOUT}/scripts/action");
    let mut command = release.command(&line.replace("action", &script));
    command.env("RUNNER_TEMP", sandbox.at("runner"));
    command.env("GITHUB_SERVER_URL", &release.server.https);
    command.envs(["GITHUB_PATH", "GITHUB_OUTPUT"].map(|it| (it, sandbox.write(it, ""))));
    sandbox.run(&mut command, "")
}

fn is_absent(release: &Release) -> bool {
    release.sandbox.read("GITHUB_OUTPUT") == "absent=true\n"
}

#[test]
fn the_archive_comes_from_the_actions_own_repository() {
    let release = Release::new();
    release.publish_archive(RELEASED);
    step(
        &release,
        "GITHUB_REPOSITORY=fork/x GITHUB_ACTION_REPOSITORY=fork/x action download",
    )
    .success();
    assert!(!is_absent(&release));
    assert_contains(release.sandbox.read(INSTALLED), RELEASED);
    assert!((release.sandbox.read("GITHUB_PATH")).ends_with("/runner/clinch-bin\n"));
    assert_eq!(release.server.requests("fork"), [""; 0]);

    let mirror = release
        .releases()
        .replace(&release.server.https, &release.server.http);
    step(
        &release,
        &format!("GITHUB_SERVER_URL= RELEASES={mirror} action download"),
    )
    .success();
    assert_contains(release.sandbox.read(INSTALLED), RELEASED);
    assert_eq!(release.built_in(), None);
}

#[test]
fn a_fault_fails_the_step_and_asks_for_no_build() {
    let release = Release::new();
    for (error, cause) in FAULTS {
        release.mend();
        cause(&release);
        assert_contains(step(&release, "action download").exits(1).stderr, error);
        assert!(!is_absent(&release) && !release.sandbox.at(INSTALLED).exists());
    }
}

#[test]
fn a_pinned_checksum_outranks_the_servers_and_forbids_a_build() {
    let release = Release::new();
    let line = format!(
        "SHA256={} action download",
        release.publish_archive(RELEASED)
    );
    step(&release, &line).success();
    release.sandbox.write(&format!("{CHECKOUT}/src/a"), "later");
    assert_contains(step(&release, &line).exits(1).stderr, "demands an archive");
    release.publish_archive("echo clinch 1.2.3 # replaced");
    assert_contains(step(&release, &line).exits(1).stderr, "was replaced");
}

#[test]
fn a_commit_with_no_archive_of_its_own_is_built_outside_the_workspace() {
    let release = Release::new();
    assert_contains(
        step(&release, "action download").success().stdout,
        "::notice",
    );
    assert!(is_absent(&release));

    release.publish_archive(RELEASED);
    release
        .sandbox
        .write(&format!("{CHECKOUT}/README.md"), "later");
    step(&release, "action download").success();
    assert!(!is_absent(&release));

    release.sandbox.write(&format!("{CHECKOUT}/src/a"), "later");
    assert_contains(
        step(&release, "action download").success().stderr,
        "other source",
    );
    assert!(is_absent(&release));
    step(&release, "action build").success();
    assert_contains(release.sandbox.read(INSTALLED), "# built");
    assert!(release.built_in().unwrap().ends_with(CHECKOUT));
}

#[test]
fn a_cached_binary_from_another_system_is_not_used() {
    let release = Release::new();
    let sandbox = &release.sandbox;
    let outputs = ["2.39", "2.35", "2.39"].map(|version| {
        sandbox.write_script("bin/getconf", &format!("echo glibc {version}"));
        step(&release, "action identify").success();
        sandbox.read("GITHUB_OUTPUT")
    });
    assert!(outputs[0] != outputs[1] && outputs[0] == outputs[2]);
    assert_contains(source("action.yml"), "-${{ steps.source.outputs.system }}-");

    sandbox.write_script(INSTALLED, "echo clinch 1.2.3");
    step(&release, "action build").success();
    assert_eq!(release.built_in(), None);
    sandbox.write_script(INSTALLED, "echo 'GLIBC_2.39 not found' >&2; exit 1");
    step(&release, "action build").success();
    assert_contains(sandbox.read(INSTALLED), "# built");
}
