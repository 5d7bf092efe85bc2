//! `--coverage`, `--lcov` and `--min-coverage`.

use super::{run, write_tests};
use crate::peer;
use crate::support::{Sandbox, assert_contains, fixture};

const PLUGIN: &str = r#"import { double } from "./lib/math.cjs";
interface Input {
  n: number;
}
const label = "größe 😀";
function sign({ n }: Input): string {
  if (n < 0) {
    return "negative";
  }
  return n === 0 ? "zero" : label;
}
async function unused() {
  await import("./late.ts");
}
export default {
  name: "p",
  manifest: { capabilities: ["tools"] },
  setup(api) {
    api.registerTool({ name: "t", execute: (input: Input) => sign(input) });
  },
  spare: [double, unused],
};
"#;

const TEST: &str = "test('t', async () => (await loadPlugin()).callTool('t', { n: 1 }));";

fn package(sandbox: &Sandbox, entry: &str) {
    let manifest = format!(r#"{{ "cline": {{ "plugins": [{{ "paths": ["{entry}"] }}] }} }}"#);
    sandbox.write("package.json", manifest);
    sandbox.write("index.ts", PLUGIN);
    sandbox.write("late.ts", "export const late = 1;\n");
    sandbox.write(
        "lib/math.cjs",
        "'use strict';\nexports.double = function (n) {\n  return 2 * n;\n};\n",
    );
    write_tests(sandbox, "a.test.ts", TEST);
}

/// The values of the lines with that tag, in the record of one file.
fn rows(sandbox: &Sandbox, file: &str, tag: &str) -> String {
    let (lcov, start) = (sandbox.read("lcov.info"), format!("SF:{file}\n"));
    let record = lcov.split("end_of_record").find(|it| it.contains(&start));
    let lines = record
        .unwrap_or_else(|| panic!("no {file} in {lcov}"))
        .lines();
    Vec::from_iter(lines.filter_map(|line| line.strip_prefix(tag))).join(" ")
}

#[test]
fn counts_are_for_the_source_and_add_up_over_processes() {
    let sandbox = Sandbox::new();
    package(&sandbox, "index.ts");
    let direct = "test('direct', async () => (await import('./lib/math.cjs')).double(1));";
    write_tests(&sandbox, "b.test.ts", &format!("{TEST}{direct}"));
    let stdout = run(&sandbox, &["--lcov", "lcov.info"]).success().stdout;
    let table = "
Coverage         Lines  Functions  Branches  Lines not run
  index.ts       71.4%      75.0%     50.0%  8, 13
  late.ts         0.0%     100.0%    100.0%  1
  lib/math.cjs  100.0%     100.0%    100.0%
Total            70.0%      80.0%     50.0%
";
    assert_contains(stdout, table);
    assert_eq!(
        rows(&sandbox, "index.ts", "DA:"),
        "5,2 7,2 8,0 10,2 13,0 15,2 19,2"
    );
    assert_eq!(
        rows(&sandbox, "index.ts", "FNDA:"),
        "2,sign 0,unused 2,setup 2,execute"
    );
    assert_eq!(
        rows(&sandbox, "index.ts", "BRDA:"),
        "7,2,0,0 7,2,1,2 10,19,0,0 10,19,1,2"
    );
    assert_eq!(rows(&sandbox, "lib/math.cjs", "DA:"), "2,3 3,1");

    run(&sandbox, &["--min-coverage", "70"]).success();
    let stderr = run(&sandbox, &["--min-coverage", "70.1%"]).exits(1).stderr;
    assert_contains(stderr, "the tests ran 70.0% of the lines");
    run(&sandbox, &["--min-coverage", "101"]).exits(2);
}

#[test]
fn a_built_plugin_is_counted_in_its_source() {
    let sandbox = Sandbox::new();
    package(&sandbox, "dist/index.js");
    sandbox.write(
        "index.ts",
        PLUGIN
            .replace("./lib", "../lib")
            .replace("./late", "../late"),
    );
    let options =
        "index.ts --noCheck --noResolve --sourceMap --target esnext --module esnext --outDir dist";
    let mut tsc = peer::program("node", &sandbox);
    tsc.arg(fixture("node_modules/typescript/bin/tsc"))
        .args(options.split(' '));
    sandbox.run(&mut tsc, "").success();
    run(&sandbox, &["--lcov", "lcov.info"]).success();
    assert_eq!(
        rows(&sandbox, "index.ts", "DA:"),
        "5,1 7,1 8,0 10,1 13,0 15,1 19,1"
    );
    assert!(!sandbox.read("lcov.info").contains("dist/"));
}

#[test]
fn nothing_to_measure_meets_no_minimum() {
    let sandbox = Sandbox::new();
    write_tests(&sandbox, "a.test.ts", "test('t', () => {});");
    let stderr = run(&sandbox, &["--min-coverage", "1"]).exits(1).stderr;
    assert_contains(stderr, "no plugin's source was found");
}
