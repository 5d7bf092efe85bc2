//! `plugin test --watch`.

use std::fs::File;

use rustix::process::{Pid, Signal, kill_process};

use super::write_tests;
use crate::support::{Sandbox, eventually, plugin, walk};

#[test]
fn each_change_runs_the_tests_again_until_it_is_interrupted() {
    let sandbox = Sandbox::new();
    sandbox.write("index.ts", plugin("p", "t", "1"));
    write_tests(
        &sandbox,
        "a.test.ts",
        "test('is two', async () => assert.equal(await (await loadPlugin()).callTool('t'), 2));",
    );
    let (log, temporary) = (
        File::create(sandbox.at("../log")).unwrap(),
        sandbox.write("../tmp/keep", "").with_file_name(""),
    );
    let mut command = sandbox.command(&["plugin", "test", "--watch", "--junit", "out.xml"]);
    let mut child = command
        .env("TMPDIR", &temporary)
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let wait_for = |totals: &str| {
        eventually(totals, || {
            sandbox
                .read("../log")
                .split_once(totals)
                .is_some_and(|(_, rest)| rest.contains("Waiting"))
        })
    };

    wait_for("0 passed, 1 failed");
    sandbox.write("index.ts", plugin("p", "t", "2"));
    wait_for("1 passed, 0 failed");
    write_tests(&sandbox, "new/b.test.ts", "test('is new', () => {});");
    wait_for("2 passed, 0 failed");
    write_tests(&sandbox, "new/b.test.ts", "test.skip('is new', () => {});");
    wait_for("1 passed, 0 failed, 1 skipped");

    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(walk(&temporary).len(), 1);
}
