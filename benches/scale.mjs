// Shows that ten times the work takes no more than about ten times the time and the memory.
// Run by `make bench`; common.mjs has the options.

import { equal } from "node:assert";
import { median, miss, printRow, repeat } from "./common.mjs";
import { echoInClinch, heldByClinch, homeWith } from "./hosting.mjs";

/** Ten, and what the processor's caches and the noise may add. */
const LIMIT = 15;

function session(plugins, tools) {
  const home = homeWith(plugins, tools);
  return async () => {
    const run = await heldByClinch(home);
    equal(run.tools, plugins * tools);
    return { ms: run.toOutput, MiB: run.mib };
  };
}

const echo = (work, size) => async () => {
  const { p50, mib } = await echoInClinch(work, size);
  return { ms: p50 / 1000, MiB: mib };
};

const cases = [
  ["50 plugins", (times) => session(50 * times, 1)],
  ["100 tools", (times) => session(1, 100 * times)],
  ["1 MB argument", (times) => echo("argument", 1e6 * times)],
  ["1,000 messages", (times) => echo("history", 1000 * times)],
];

console.log("Growth, median of up to 3 runs\n");
printRow("", "usual", "ten times", "growth");
for (const [label, prepare] of cases) {
  const runs = [await repeat(prepare(1), 3), await repeat(prepare(10), 3)];
  for (const unit of ["ms", "MiB"]) {
    const [usual, large] = runs.map((each) => median(each.map((run) => run[unit])));
    const cells = [usual, large].map((figure) => `${figure.toFixed(1)} ${unit}`);
    printRow(label, ...cells, `${(large / usual).toFixed(1)}x`);
    if (large / usual > LIMIT) miss(`${label}: ${unit} grow more than ${LIMIT} times`);
  }
}
