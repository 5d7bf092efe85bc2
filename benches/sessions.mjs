// Compares sessions that are running: their memory, a warm call, a call with `--keep`, and 50 plugins.
// Run by `make bench`; common.mjs has the options.

import { deepStrictEqual, equal } from "node:assert";
import { join } from "node:path";
import {
  binary,
  compare,
  median,
  miss,
  newFolder,
  printHeading,
  repeat,
  report,
  root,
  time,
} from "./common.mjs";
import { definition, realDefinition } from "./definition.mjs";
import { echoInClinch, echoInCline, heldByClinch, heldByCline, homeWith } from "./hosting.mjs";

const CALLS = 20_000;

const figure = (runs, key) =>
  runs.map(([clinch, cline]) => ({ clinch: clinch[key], cline: cline[key] }));

function hold(count, runs) {
  const home = homeWith(count);
  return repeat(async () => {
    const clinch = await heldByClinch(home);
    equal(clinch.tools, count);
    return [clinch, await heldByCline(home)];
  }, runs);
}

/** Cline's SDK starts anew for each call, as it has to from a shell. Both are timed to their exit. */
async function compareKept(label, { workspace, plugin, tool, input }) {
  const place = { cwd: workspace, home: newFolder() };
  const call = ["call", tool, JSON.stringify(input), "--plugin", plugin, "--keep"];
  const job = { plugins: [plugin], workspace, calls: [{ tool, input }] };
  const driver = [join(root, "tests/peer/driver.mjs"), JSON.stringify([job])];
  try {
    await compare({ label, target: 100 }, async () => {
      const clinch = await time(binary, call, place);
      const cline = await time(process.execPath, driver, place);
      deepStrictEqual(JSON.parse(cline.stdout).results, [{ output: JSON.parse(clinch.stdout) }]);
      return { clinch: clinch.toEnd, cline: cline.toEnd };
    });
  } finally {
    await time(binary, ["stop", "--all"], place);
  }
}

/** Installs that many plugins, and gives a function that times a call of the first one's tool. */
async function callAmong(count) {
  const place = { cwd: newFolder(), home: newFolder() };
  for (const file of homeWith(count).files) {
    await time(binary, ["plugin", "install", file], place);
  }
  const call = async () => {
    const run = await time(binary, ["call", "count_0_0", '{"text": "to be"}'], place);
    equal(JSON.parse(run.stdout).words, 2);
    return run.toEnd;
  };
  // A plugin waits only once two of its loads have agreed, and `repeat` makes the second.
  await call();
  return call;
}

printHeading("Running sessions", "Cline SDK");

report({ label: "memory, one plugin", unit: "MiB", target: 15 }, figure(await hold(1), "mib"));

const calls = await repeat(async () => [
  await echoInClinch("latency", CALLS),
  await echoInCline(CALLS),
]);
for (const key of ["p50", "p99"]) {
  report({ label: `warm call, ${key}`, unit: "µs", target: 1 }, figure(calls, key));
}

await compareKept("goto_definition again, --keep", definition);
const real = realDefinition();
if (real) await compareKept("typescript-lsp-plugin, --keep", real);

// Cline takes minutes for each of these.
const many = await hold(50, 1);
report({ label: "50 plugins, ready (one run)", target: 10 }, figure(many, "toOutput"));
report({ label: "50 plugins, memory (one run)", unit: "MiB", target: 4 }, figure(many, "mib"));

const [amongMany, alone] = [await callAmong(50), await callAmong(1)];
const runs = await repeat(async () => [await amongMany(), await alone()]);
const [withMany, withOne] = [0, 1].map((index) => median(runs.map((run) => run[index])));
const [ratio, times] = [
  withMany / withOne,
  `${withMany.toFixed(1)} ms, against ${withOne.toFixed(1)} ms`,
];
console.log(
  `\nA call among 50 installed plugins takes ${ratio.toFixed(1)}x as long as with one: ${times}`,
);
if (ratio > 2) miss("a call among 50 plugins: the target is at most 2x");
