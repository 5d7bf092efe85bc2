// Compares sessions that are running: their memory, a warm call, and the start of 50 plugins.
// Run by `make bench`; common.mjs has the options.

import { equal } from "node:assert";
import { printHeading, repeat, report } from "./common.mjs";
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

printHeading("Running sessions", "Cline SDK");

report({ label: "memory, one plugin", unit: "MiB", target: 8 }, figure(await hold(1), "mib"));

const calls = await repeat(async () => [
  await echoInClinch("latency", CALLS),
  await echoInCline(CALLS),
]);
for (const key of ["p50", "p99"]) {
  report({ label: `warm call, ${key}`, unit: "µs", target: 1 }, figure(calls, key));
}

// Cline takes minutes for each of these.
const many = await hold(50, 1);
report({ label: "50 plugins, ready (one run)", target: 10 }, figure(many, "toOutput"));
report({ label: "50 plugins, memory (one run)", unit: "MiB", target: 4 }, figure(many, "mib"));
