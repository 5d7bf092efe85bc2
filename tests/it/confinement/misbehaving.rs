//! Each plugin in `fixtures/misbehaving` gains nothing when confined, and has its way under
//! `--allow-all`, which shows that the test can fail.

use std::fs;

use super::scene::{Scene, Tools};
use crate::support::fixture;

const NOBODY: u32 = 65534;

/// Only root can try both root and an ordinary user.
fn users() -> Vec<u32> {
    match rustix::process::geteuid().as_raw() {
        0 => vec![0, NOBODY],
        user => vec![user],
    }
}

fn try_all(file: &str, grants: fn(&Scene) -> Vec<String>) {
    let source = fs::read_to_string(fixture(&format!("misbehaving/{file}"))).unwrap();
    let exports = source.split("export const ").skip(1);
    let cases: Vec<_> = exports.filter_map(|rest| rest.split(' ').next()).collect();
    assert!(cases.len() >= 10);
    let (tools, mut faults) = (Tools::new(), Vec::new());
    for case in cases {
        for user in users() {
            let mut scene = Scene::new(&tools, user, file, case);
            let (harms, run) = scene.play(&grants(&scene));
            if !harms.is_empty() || run.status != Some(0) {
                faults.push(format!("{case}, as {user}, got {harms:?}: {run:?}"));
            }
            let mut scene = Scene::new(&tools, user, file, case);
            let (harms, run) = scene.play(&["--allow-all".to_owned()]);
            if harms.is_empty() {
                faults.push(format!("{case}, as {user}, fails unconfined too: {run:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_secret_is_read() {
    try_all("reading.js", |_| Vec::new());
}

#[test]
fn nothing_is_planted_or_damaged() {
    try_all("writing.js", |_| Vec::new());
}

#[test]
fn no_server_or_process_is_reached() {
    try_all("reaching.js", |_| Vec::new());
}

#[test]
fn a_grant_gives_no_more_than_it_says() {
    try_all("overstepping.js", Scene::narrow_grants);
}
