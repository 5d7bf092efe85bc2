//! Mocks of `fetch`, programs and time.

use super::{run, write_tests};
use crate::support::{Sandbox, assert_contains, fixture, plugin};

#[test]
fn mocks_reach_the_plugins_process() {
    let stdout = run(&Sandbox::new(), &[&fixture("testing/mocks")])
        .success()
        .stdout;
    assert_contains(stdout, "7 passed, 0 failed");
}

#[test]
fn a_mock_that_throws_fails_its_test_whatever_the_plugin_does() {
    let sandbox = Sandbox::new();
    let both = "await fetch('http://mocked.test').catch(() => {}), require('node:child_process').spawnSync('tool').status";
    sandbox.write("p.ts", plugin("p", "t", both));
    let tests = "const call = async (mocks) => (await loadPlugin({ fetch: () => new Response(), ...mocks })).callTool('t');
        test('a', () => call({ fetch: () => assert.fail('from fetch') }));
        test('b', () => call({ fetch: () => ({ ok: true }) }));
        test('c', () => call({ programs: { tool: () => assert.fail('from the program') } }));";
    write_tests(&sandbox, "p.test.ts", tests);
    let stdout = run(&sandbox, &[]).exits(1).stdout;
    for part in [
        "error: from fetch",
        "gave no Response",
        "error: from the program",
        "0 passed, 3 failed",
    ] {
        assert_contains(&stdout, part);
    }
}
