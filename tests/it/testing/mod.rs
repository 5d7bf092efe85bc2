//! `plugin test`.

mod as_in_cline;
mod coverage;
mod mocks;
mod shipping;
mod snapshots;
mod watching;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::peer;
use crate::support::{Run, Sandbox, assert_contains, fixture, plugin, xml_elements};

const IMPORTS: &str = "import { loadPlugin } from 'clinch:test'; import assert from 'node:assert/strict'; import { describe, test } from 'node:test';\n";

fn write_tests(sandbox: &Sandbox, path: &str, source: &str) {
    sandbox.write(path, format!("{IMPORTS}{source}"));
}

fn run(sandbox: &Sandbox, args: &[&str]) -> Run {
    sandbox.clinch(&[&["plugin", "test"], args].concat())
}

/// By each test's own name: `passed`, `failure` or `skipped`.
fn outcomes(junit: &str) -> BTreeMap<String, String> {
    let elements = xml_elements(junit);
    let outcome = |(index, element): (usize, &Value)| {
        let name = element["name"]
            .as_str()
            .filter(|_| element["tag"] == "testcase")?
            .rsplit(" > ")
            .next()?;
        let next = elements
            .get(index + 1)
            .and_then(|next| next["tag"].as_str());
        Some((
            name.to_owned(),
            next.filter(|tag| matches!(*tag, "failure" | "skipped"))
                .unwrap_or("passed")
                .to_owned(),
        ))
    };
    elements.iter().enumerate().filter_map(outcome).collect()
}

#[test]
fn the_harness_drives_a_real_session() {
    assert_contains(
        run(&Sandbox::new(), &[&fixture("testing/harness")])
            .success()
            .stdout,
        "7 passed, 0 failed",
    );
}

#[test]
fn sessions_that_start_together_count_towards_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("index.ts", plugin("p", "t", "1"));
    let test = "test('many', async () => {
        const all = await Promise.allSettled(Array.from({ length: 33 }, () => loadPlugin()));
        const refusals = all.flatMap((each) => each.reason?.message ?? []);
        assert.deepEqual(refusals, ['a test file can have 32 sessions at a time; close some']);
        await all.find((each) => each.value).value.close();
        await loadPlugin();
    });";
    write_tests(&sandbox, "a.test.ts", test);
    run(&sandbox, &[]).success();
}

#[test]
fn tests_run_as_they_do_under_node() {
    let (sandbox, file) = (Sandbox::new(), fixture("testing/runner.test.mjs"));
    let own = run(&sandbox, &[&file, "--format", "junit", "--verbose"]).exits(1);
    let node = sandbox
        .run(
            peer::program("node", &sandbox).args([
                "--test-reporter=junit",
                "--test-reporter-destination=node.xml",
                &file,
            ]),
            "",
        )
        .exits(1);
    let steps = |text: &str| {
        text.lines()
            .find_map(|line| Some(line.split_once("steps: ")?.1.to_owned()))
            .unwrap()
    };
    assert_eq!(steps(&own.stderr), steps(&node.stdout));

    let mut found = outcomes(&own.stdout);
    // Node writes a test with subtests as a suite.
    assert_eq!(found.remove("has subtests").unwrap(), "failure");
    assert_eq!(found, outcomes(&sandbox.read("node.xml")));
    assert_eq!(found.len(), 20);
}

#[test]
fn cline_has_the_same_tools_with_the_same_shapes() {
    let sandbox = Sandbox::new();
    let shape = "const shape = (s) => s.properties ? [s.required, Object.keys(s.properties).sort().map((key) => [key, shape(s.properties[key])])] : s.items ? [shape(s.items)] : s.type === 'string';";
    let script = "const cline = await import('@cline/core'), executors = new Proxy({}, { get: () => async () => '' });
        const options = [{}, { enableEditor: false, enableApplyPatch: true, enableSubmitAndExit: true, enableSkills: true }];
        const tools = options.flatMap((each) => cline.createDefaultTools({ executors, ...each }));
        console.log(JSON.stringify(Object.fromEntries(tools.map((tool) => [tool.name, shape(tool.inputSchema)])))); process.exit()";
    let mut node = peer::program("node", &sandbox);
    let theirs = sandbox
        .run(
            node.args(["--input-type=module", "-e", &format!("{shape}{script}")])
                .current_dir(peer::path("")),
            "",
        )
        .success()
        .json();
    assert_eq!(theirs.as_object().unwrap().len(), 9);

    sandbox.write("index.ts", format!("{shape} export default {{ name: 'p', manifest: {{ capabilities: ['hooks'] }}, hooks: {{ beforeTool: ({{ tool }}) => ({{ input: shape(tool.inputSchema) }}) }} }};"));
    let test = "test('shapes', async () => { const plugin = await loadPlugin(); for (const name in theirs) assert.deepEqual((await plugin.passToolCall(name, {}, { validate: false })).input, theirs[name]) });";
    write_tests(
        &sandbox,
        "a.test.ts",
        &format!("const theirs = {theirs};\n{test}"),
    );
    run(&sandbox, &[]).success();
}

#[test]
fn a_failure_shows_its_line_and_what_was_printed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "index.ts",
        plugin("p", "t", "console.log('from the plugin'), input.a.b"),
    );
    write_tests(
        &sandbox,
        "a.test.ts",
        "test('calls', async () => {\n  await (await loadPlugin()).callTool('t');\n});\ntest('compares \\x1b[2J<', () => {\n  assert.equal(1, 2);\n});",
    );
    let stdout = run(&sandbox, &["--junit", "out.xml"]).exits(1).stdout;
    for part in [
        "FAIL a.test.ts > calls",
        " --> a.test.ts:3:",
        "thrown at [root]/index.ts:2:",
        "[p] from the plugin",
        " --> a.test.ts:6:",
        "compares \\u001b[2J<",
        "0 passed, 2 failed",
    ] {
        assert_contains(&stdout, part);
    }
    let cases: Vec<_> = xml_elements(&sandbox.read("out.xml"))
        .into_iter()
        .filter(|element| element["tag"] == "testcase")
        .collect();
    assert_eq!(
        json!([cases[1]["name"], cases[1]["file"], cases[1]["line"]]),
        json!(["compares \\u001b[2J<", "a.test.ts", "5"])
    );
}

#[test]
fn a_file_that_hangs_dies_or_does_not_load_fails_alone() {
    let sandbox = Sandbox::new();
    write_tests(
        &sandbox,
        "a.test.ts",
        "test('first', () => {}); test('exits', () => process.exit(0));",
    );
    write_tests(&sandbox, "b.test.ts", "test('unparsed', () => { ( });");
    write_tests(&sandbox, "c/c.test.ts", "test('last', () => {});");
    write_tests(
        &sandbox,
        "node_modules/d/d.test.ts",
        "test('not ours', () => {});",
    );
    let expected = json!({ "first": "passed", "exits": "failure", "(the file itself)": "failure", "last": "passed" });
    assert_eq!(
        json!(outcomes(
            &run(&sandbox, &["--format", "junit"]).exits(1).stdout
        )),
        expected
    );

    write_tests(&sandbox, "a.test.ts", "test('spins', () => { for (;;); });");
    assert_contains(
        run(&sandbox, &["a.test.ts", "--timeout", "1"])
            .exits(1)
            .stdout,
        "it was stopped after 1 s",
    );
}

#[test]
fn filters_and_only_choose_tests_and_none_is_a_failure() {
    let sandbox = Sandbox::new();
    assert_contains(run(&sandbox, &[]).exits(1).stderr, "there is no test file");
    write_tests(
        &sandbox,
        "a.test.ts",
        "describe('fruit', () => { test('apple', () => {}); test('pear', () => {}); }); test('leek', () => {});",
    );
    let chosen = |args: &[&str]| {
        outcomes(
            &run(&sandbox, &[args, &["--format", "junit"]].concat())
                .success()
                .stdout,
        )
    };
    assert!(chosen(&["--filter", "fruit"]).keys().eq(["apple", "pear"]));
    assert!(
        chosen(&["--filter", "pear", "--filter", "leek"])
            .keys()
            .eq(["leek", "pear"])
    );
    assert_contains(
        run(&sandbox, &["--filter", "plum"]).exits(1).stderr,
        "no test has that",
    );
    sandbox.write(
        "a.test.ts",
        sandbox
            .read("a.test.ts")
            .replace("test('pear'", "test.only('pear'"),
    );
    assert_eq!(
        json!(chosen(&[])),
        json!({ "apple": "skipped", "pear": "passed", "leek": "skipped" })
    );

    let in_ci = |value: &str, args: &[&str]| {
        let mut command = sandbox.command(&[&["plugin", "test", "--format=junit"], args].concat());
        sandbox.run(command.env("CI", value), "")
    };
    let refused = in_ci("true", &[]).exits(1).stdout;
    assert_contains(
        &refused,
        "`only` would keep CI from running the other tests",
    );
    assert_eq!(
        json!(outcomes(&refused)),
        json!({ "apple": "passed", "pear": "failure", "leek": "passed" })
    );
    in_ci("true", &["--allow-only"]).success();
    in_ci("false", &[]).success();
}

#[test]
fn what_fails_after_the_last_test_still_fails_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("index.ts", plugin("p", "t", "1"));
    let sources = [
        "test('a', async () => { assert.rejects((await loadPlugin()).callTool('t')); });",
        "test('b', () => { setTimeout(() => assert.fail(), 20); });",
        "test('c', () => {}); setTimeout(() => test('late', () => assert.fail()), 20);",
        "test('d', () => { process.exitCode = 3; });",
        "",
    ];
    for (index, source) in sources.into_iter().enumerate() {
        write_tests(&sandbox, &format!("{index}.test.ts"), source);
    }
    let elements = xml_elements(&run(&sandbox, &["--format", "junit"]).exits(1).stdout);
    let suites = elements
        .iter()
        .filter(|element| element["tag"] == "testsuite");
    assert_eq!(
        suites
            .map(|suite| suite["failures"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["1"; 5]
    );
}
