//! The lock that clinch shares with Cline.

use std::fs::{self, File};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::cline::sdk;
use super::{CLINE, configure, mcp, saved, states};
use crate::support::{Sandbox, eventually, walk};

fn lock_as_cline(sandbox: &Sandbox, since: SystemTime) {
    sandbox.write(&format!("{CLINE}.lock/owner.1.2.3"), "1.2.3");
    let lock = File::open(sandbox.at(format!("{CLINE}.lock"))).unwrap();
    lock.set_modified(since).unwrap();
}

#[test]
fn a_foreign_lock_is_waited_for_and_a_stale_one_is_broken() {
    let sandbox = Sandbox::new();
    // Dated ahead, so that it cannot go stale on a slow machine.
    lock_as_cline(&sandbox, SystemTime::now() + Duration::from_secs(3600));
    let folder = File::open(sandbox.at(CLINE).parent().unwrap()).unwrap();
    let mut command = sandbox.command(&["mcp", "add", "ours", "x"]);
    let mut waiting = command.stdout(Stdio::null()).spawn().unwrap();
    for _ in 0..3 {
        folder.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        eventually("another attempt", || {
            folder.metadata().unwrap().modified().unwrap() != SystemTime::UNIX_EPOCH
        });
    }
    assert!(!sandbox.at(CLINE).exists());
    assert_eq!(sandbox.read(&format!("{CLINE}.lock/owner.1.2.3")), "1.2.3");

    configure(&sandbox, CLINE, json!({ "theirs": { "command": "x" } }));
    fs::rename(sandbox.at(format!("{CLINE}.lock")), sandbox.at("released")).unwrap();
    assert!(waiting.wait().unwrap().success());
    assert_eq!(
        states(&sandbox),
        ["cline theirs enabled", "cline ours enabled"]
    );

    lock_as_cline(&sandbox, SystemTime::now() - Duration::from_secs(11));
    mcp(&sandbox, "remove theirs").success();
    assert_eq!(states(&sandbox), ["cline ours enabled"]);
    assert_eq!(walk(&sandbox.home), [sandbox.at(CLINE)]);
    assert!(!sandbox.at(format!("{CLINE}.lock")).exists());
}

#[test]
fn writers_of_both_programs_lose_none_of_each_other_s_changes() {
    let sandbox = Sandbox::new();
    configure(&sandbox, CLINE, json!({}));
    let mut command = sdk(&sandbox, "write");
    let cline = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("Cline's first write", || {
        sandbox.read(CLINE).contains("cline0")
    });
    thread::scope(|scope| {
        for writer in 0..6 {
            let sandbox = &sandbox;
            scope.spawn(move || {
                for round in 0..5 {
                    mcp(sandbox, &format!("add clinch{writer}{round} x")).success();
                }
            });
        }
    });
    let by_cline: usize =
        serde_json::from_slice(&cline.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(
        saved(&sandbox, CLINE).as_object().unwrap().len(),
        by_cline + 30
    );
    assert_eq!(
        fs::read_dir(sandbox.at(CLINE).parent().unwrap())
            .unwrap()
            .count(),
        1
    );
}
