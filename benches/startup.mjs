// Times clinch and the published Cline SDK from process start to a tool's first result.
// Run by `make bench`. CLINCH_BINARY names a binary to time in place of a fresh release build.

import { deepStrictEqual } from "node:assert";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join, resolve } from "node:path";

/** Odd, so that the median is a time that was measured. */
const RUNS = 9;

const root = resolve(import.meta.dirname, "..");
const workspace = join(root, "fixtures/projects/shop");
const small = {
  plugin: join(root, "benches/word-count.ts"),
  tool: "count_words",
  input: { text: "to be or not to be" },
};
const cases = [
  { label: "small plugin, warm caches", ...small, target: 40 },
  { label: "small plugin, empty caches", ...small, cold: true },
  {
    label: "goto_definition, warm caches",
    plugin: join(root, "fixtures/plugins/goto-definition"),
    tool: "goto_definition",
    input: { file: "src/checkout.ts", line: 5, column: 10 },
  },
];

function buildRelease() {
  execFileSync("cargo", ["build", "--locked", "--release"], { cwd: root, stdio: "inherit" });
  return resolve(root, process.env.CARGO_TARGET_DIR || "target", "release/clinch");
}

const binary = resolve(process.env.CLINCH_BINARY || buildRelease());

const scratch = mkdtempSync(join(tmpdir(), "clinch-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
process.on("SIGINT", () => process.exit(130));
const newHome = () => mkdtempSync(join(scratch, "home-"));

/** Stops the clock at the first output, so that neither host is charged for shutting down. */
async function time(program, args, home) {
  // clinch keeps its caches under HOME, and Cline's loader under TMPDIR.
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home };
  const start = performance.now();
  const child = spawn(program, args, { cwd: workspace, env, stdio: ["ignore", "pipe", "inherit"] });
  let ms;
  let stdout = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    ms ??= performance.now() - start;
    stdout += text;
  });
  const [code, signal] = await once(child, "close");
  if (code !== 0) throw new Error(`${program} ended with ${signal ?? code}\n${stdout}`);
  return { ms, answer: JSON.parse(stdout) };
}

/** One run of each host, back to back, so that a change in the machine's load falls on both. */
async function runBoth({ plugin, tool, input }, home) {
  const job = { plugins: [plugin], workspace, calls: [{ tool, input }] };
  const driver = join(root, "tests/peer/driver.mjs");
  const clinch = await time(
    binary,
    ["call", tool, JSON.stringify(input), "--plugin", plugin],
    home,
  );
  const cline = await time(process.execPath, [driver, JSON.stringify([job])], home);
  deepStrictEqual(cline.answer.results, [{ output: clinch.answer }]);
  return { clinch: clinch.ms, cline: cline.ms };
}

async function medians(scenario) {
  const home = newHome();
  // Not counted: it fills the hosts' caches, and the kernel's.
  await runBoth(scenario, home);
  const runs = [];
  while (runs.length < RUNS) runs.push(await runBoth(scenario, scenario.cold ? newHome() : home));
  const median = (host) => runs.map((run) => run[host]).sort((a, b) => a - b)[RUNS >> 1];
  return { clinch: median("clinch"), cline: median("cline") };
}

function printRow(label, ...cells) {
  console.log(label.padEnd(30) + cells.map((cell) => cell.padStart(12)).join(""));
}

console.log(`Process start to first result, median of ${RUNS} runs`);
console.log(
  `${cpus()[0]?.model}, ${availableParallelism()} cores; Cline on Node ${process.version}\n`,
);
printRow("", "clinch", "Cline SDK", "ratio");
for (const scenario of cases) {
  const { clinch, cline } = await medians(scenario);
  const ratio = cline / clinch;
  printRow(
    scenario.label,
    `${clinch.toFixed(1)} ms`,
    `${cline.toFixed(1)} ms`,
    `${ratio.toFixed(1)}x`,
  );
  if (scenario.target && ratio < scenario.target) {
    console.error(`error: ${scenario.label}: the target is ${scenario.target}x`);
    process.exitCode = 1;
  }
}
