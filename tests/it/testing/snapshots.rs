//! `t.assert.snapshot` and `t.assert.fileSnapshot`.

use std::os::unix::fs::symlink;

use super::{run, write_tests};
use crate::peer;
use crate::support::{Sandbox, assert_contains, walk};

const TESTS: &str = r#"import { describe, test } from "node:test";
describe("a `suite` \\ ${x}", () => test('"quoted"\n', (t) => {
  t.assert.snapshot({ text: "`${a}` \\ é" });
  t.assert.snapshot("raw\n", { serializers: [String] });
}));
test("plain", (t) => { t.plan(2); t.assert.snapshot(undefined); t.assert.fileSnapshot([1], "out/list.json"); });
"#;

#[test]
fn snapshots_are_written_as_node_writes_them() {
    let sandbox = Sandbox::new();
    sandbox.write("a.test.mjs", TESTS);
    let files = || ["a.test.mjs.snapshot", "out/list.json"].map(|file| sandbox.read(file));
    assert_contains(run(&sandbox, &[]).exits(1).stdout, "--update-snapshots");
    assert_eq!(walk(&sandbox.root).len(), 1);

    run(&sandbox, &["--update-snapshots"]).success();
    run(&sandbox, &[]).success();
    let own = files();
    let mut node = peer::program("node", &sandbox);
    sandbox
        .run(node.args(["--test-update-snapshots", "a.test.mjs"]), "")
        .success();
    assert_eq!(own, files());

    // As git and an editor on Windows would save them.
    for (file, text) in ["a.test.mjs.snapshot", "out/list.json"].iter().zip(own) {
        sandbox.write(file, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    run(&sandbox, &[]).success();
    sandbox.write("a.test.mjs", TESTS.replace('é', "e"));
    assert_contains(
        run(&sandbox, &[]).exits(1).stdout,
        "it differs from the snapshot",
    );
}

#[test]
fn only_a_whole_run_drops_a_snapshot() {
    let sandbox = Sandbox::new();
    let write = |names: &str| {
        let tests = "for (const name of NAMES) test(name, (t) => t.assert.snapshot(`\\r${name}`, { serializers: [String] }));";
        write_tests(&sandbox, "a.test.ts", &tests.replace("NAMES", names));
    };
    write("'ab'");
    run(&sandbox, &["-u"]).success();
    run(&sandbox, &["-u", "--filter", "a"]).success();
    run(&sandbox, &[]).success();
    write("'a'");
    run(&sandbox, &["-u"]).success();
    assert_eq!(
        sandbox.read("a.test.ts.snapshot"),
        "exports[`a 1`] = `\n\\ra\n`;\n"
    );
}

#[test]
fn a_snapshot_is_only_ever_a_plain_file_of_the_package() {
    let sandbox = Sandbox::new();
    symlink(&sandbox.home, sandbox.at("link")).unwrap();
    let test = "test('t', (t) => { for (const file of ['../a', 'link/a', '.git/a', 'a.ts', 'package.json']) t.assert.fileSnapshot(1, file) });";
    write_tests(&sandbox, "a.test.ts", test);
    assert_contains(run(&sandbox, &["-u"]).exits(1).stdout, "1 passed, 5 failed");
    assert_eq!(walk(&sandbox.root).len(), 2);
    assert!(!sandbox.at("../a").exists() && !sandbox.at("home/a").exists());
}
