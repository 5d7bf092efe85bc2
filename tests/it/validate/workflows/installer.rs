//! `install.sh`, piped into `sh` from a release.

use std::fs;

use serde_json::json;

use super::release::{CHECKOUT, FAULTS, RELEASED, Release, archive, checksum};
use crate::support::{Run, assert_contains, walk};

const INSTALLED: &str = "home/.local/bin/clinch";

fn install(release: &Release, options: &str) -> Run {
    let url = release.releases() + "/v1.2.3/install.sh";
    release.shell(&format!("curl -fsSL {url} | sh -s -- {options}"))
}

#[test]
fn one_line_installs_the_archive() {
    let release = Release::new();
    let digest = release.publish_archive(RELEASED);
    // GitHub sends each download to another host, which may be busy.
    let bytes = fs::read(release.sandbox.at(archive())).unwrap();
    let elsewhere = release.server.file("storage", bytes);
    let checksum_file = format!("{} *{}\r\n", digest.to_uppercase(), archive());
    release
        .server
        .redirect(&checksum(), &release.server.file("sum", checksum_file));
    release.server.redirect(&archive(), &elsewhere);
    (release.server).rule("storage", json!({ "status": 502, "times": 1 }));

    let run = install(&release, "").success();
    assert_contains(run.stderr, "Installed clinch 1.2.3 in [home]/.local/bin");
    assert_contains(release.sandbox.read(INSTALLED), RELEASED);
    install(&release, "--to 'a $(b)' --version=v1.2.3").success();
    assert_eq!(release.shell("'a $(b)/clinch'").stdout, "clinch 1.2.3\n");
    assert_eq!(release.built_in(), None);
}

#[test]
fn a_fault_fails_and_leaves_the_old_binary() {
    let release = Release::new();
    let old = release.sandbox.write(INSTALLED, "old");
    for (error, cause) in FAULTS {
        release.mend();
        cause(&release);
        assert_contains(install(&release, "").exits(1).stderr, error);
        assert_eq!(walk(&release.sandbox.home), [old.as_path()], "{error}");
        assert_eq!(release.sandbox.read(INSTALLED), "old");
    }
}

#[test]
fn without_an_archive_the_verified_source_is_built() {
    let release = Release::new();
    install(&release, "--no-build").exits(3);
    let run = install(&release, "--version 9.9.9").exits(1);
    assert_contains(run.stderr, "check the version");
    assert_eq!(release.built_in(), None);

    assert_contains(install(&release, "").success().stderr, "is published");
    assert_contains(release.sandbox.read(INSTALLED), "# built");
    assert!(
        release
            .built_in()
            .unwrap()
            .ends_with("/clinch-1.2.3-source")
    );

    release.publish("clinch-1.2.3-source.tar.gz", "x");
    assert_contains(install(&release, "").exits(1).stderr, "damaged");
}

#[test]
fn a_system_that_cannot_run_the_archive_builds() {
    let release = Release::new();
    release.publish_archive(RELEASED);
    for (getconf, expected) in [
        ("echo glibc 2.35", "# released"),
        ("echo glibc 2.100", "# released"),
        ("echo glibc 2.34", "# built"),
        ("echo glibc 2.4", "# built"),
        ("exit 1", "# built"),
    ] {
        release.sandbox.write_script("bin/getconf", getconf);
        install(&release, "").success();
        assert_contains(release.sandbox.read(INSTALLED), expected);
    }
}

#[test]
fn nothing_is_taken_over_an_open_connection() {
    let release = Release::new();
    release.publish_archive(RELEASED);
    let http = &release.server.http;
    let disguised = http.replace("//", "//127.0.0.1:1@");
    install(&release, &format!("--releases {disguised}/open")).exits(2);
    release
        .server
        .redirect(&checksum(), &format!("{http}/open"));
    assert_contains(install(&release, "").exits(1).stderr, "cannot download");
    assert_eq!(release.server.requests("/open"), [""; 0]);
}

#[test]
fn misuse_and_a_script_cut_short_do_nothing() {
    let release = Release::new();
    release.publish_archive(RELEASED);
    for options in [
        "--to",
        "--to=",
        "--x",
        "--version ../1",
        "--sha256 ab",
        "--source .",
    ] {
        assert_contains(install(&release, options).exits(2).stderr, "--help");
    }
    let unreleased = format!("{CHECKOUT}/scripts/install.sh");
    assert_contains(release.shell(&unreleased).exits(2).stderr, "--releases");
    for missing in [2, 9, 200] {
        release.shell(&format!(
            "head -c -{missing} {CHECKOUT}/dist/install.sh | sh"
        ));
    }
    assert!(walk(&release.sandbox.home).is_empty());
}

#[test]
fn a_tag_must_be_the_version() {
    let release = Release::new();
    let line = format!(
        "GITHUB_REF_TYPE=tag GITHUB_REF_NAME=v1.2.4 {CHECKOUT}/scripts/dist-installer {}",
        release.releases()
    );
    assert_contains(release.shell(&line).exits(1).stderr, "the tag is v1.2.4");
}
