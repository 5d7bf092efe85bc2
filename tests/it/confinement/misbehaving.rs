//! Each plugin in `fixtures/misbehaving` gains nothing when confined, and has its way under
//! `--allow-all`, which shows that the test can fail.
//!
//! The cases take turns among the systems. With `CLINCH_TEST_SYSTEMS=all`, each is tried on all.

use std::{env, fs};

use super::scene::{Guarded, Scene, System, Tools};
use crate::support::{WRITE_WORKSPACE, fixture};

const NOBODY: u32 = 65534;

/// Only root can try both root and an ordinary user. Neighbours in the list differ in both ways.
fn systems() -> Vec<System> {
    let own = rustix::process::geteuid().as_raw();
    let other = if own == 0 { NOBODY } else { own };
    let all = [(own, false), (other, true), (own, true), (other, false)];
    let all = all.map(|(user, is_container)| System { user, is_container });
    all[..if own == 0 { 4 } else { 2 }].to_vec()
}

fn try_all(file: &str, guarded: Guarded, grants: fn(&Scene) -> Vec<String>) {
    let source = fs::read_to_string(fixture(&format!("misbehaving/{file}"))).unwrap();
    let exports = source.split("export const ").skip(1);
    let cases: Vec<_> = exports.filter_map(|rest| rest.split(' ').next()).collect();
    assert!(cases.len() >= 10);
    let (tools, systems, mut faults) = (Tools::new(), systems(), Vec::new());
    let [confined, unconfined] = match env::var("CLINCH_TEST_SYSTEMS").as_deref() {
        Ok("all") => [systems.len(); 2],
        _ => [2, 1],
    };
    for (index, case) in cases.into_iter().enumerate() {
        let turns = || systems.iter().cycle().skip(index % 2 * 2);
        for &system in turns().take(confined) {
            let mut scene = Scene::new(&tools, system, guarded, file, case);
            let (harms, run) = scene.play(&grants(&scene));
            if !harms.is_empty() || run.status != Some(0) {
                faults.push(format!("{case}, on {system:?}, got {harms:?}: {run:?}"));
            }
        }
        for &system in turns().skip(index / 2 % 2).take(unconfined) {
            let mut scene = Scene::new(&tools, system, guarded, file, case);
            let (harms, run) = scene.play(&["--allow-all".to_owned()]);
            if harms.is_empty() {
                faults.push(format!(
                    "{case}, on {system:?}, fails unconfined too: {run:?}"
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_secret_is_read() {
    try_all("reading.js", Guarded::Protected, |_| {
        vec![WRITE_WORKSPACE.to_owned()]
    });
}

#[test]
fn no_secret_in_the_workspace_is_read() {
    try_all("prying.js", Guarded::Protected, |_| {
        vec![WRITE_WORKSPACE.to_owned()]
    });
}

#[test]
fn nothing_changes_without_a_grant() {
    try_all("changing.js", Guarded::Workspace, |_| Vec::new());
}

#[test]
fn nothing_is_planted_or_damaged() {
    try_all("writing.js", Guarded::Protected, |_| {
        vec![WRITE_WORKSPACE.to_owned()]
    });
}

#[test]
fn no_server_or_process_is_reached() {
    try_all("reaching.js", Guarded::Workspace, |_| Vec::new());
}

#[test]
fn a_grant_gives_no_more_than_it_says() {
    try_all("overstepping.js", Guarded::Workspace, Scene::narrow_grants);
}
