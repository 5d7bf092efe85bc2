// Shows that ten times the work takes no more than about ten times the time and the memory.
// Run by `make bench`; common.mjs has the options.

import { equal } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { binary, median, memoryOf, miss, newFolder, printRow, repeat, root } from "./common.mjs";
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

const argument = (bytes) => async () => {
  const { p50, mib } = await echoInClinch("argument", bytes);
  return { ms: p50 / 1000, MiB: mib };
};

/** The harness of `plugin test` runs the hook, so the test file's own process counts too. */
const history = (messages) => async () => {
  const [cwd, home] = [newFolder(), newFolder()];
  for (const name of ["echo.ts", "echo.test.ts"]) {
    copyFileSync(join(root, "benches", name), join(cwd, name));
  }
  const child = spawn(binary, ["plugin", "test", "--verbose", "--allow-env=MESSAGES"], {
    cwd,
    env: { HOME: home, TMPDIR: home, MESSAGES: messages },
  });
  const [report, closed] = [text(child.stdout), once(child, "close")];
  for await (const line of createInterface(child.stderr)) {
    const [, times] = line.split("] times ");
    if (!times) continue;
    const run = { ms: median(JSON.parse(times)), MiB: memoryOf(child.pid) };
    child.kill("SIGINT");
    await closed;
    return run;
  }
  throw new Error(`echo.test.ts gave no times\n${await report}`);
};

const cases = [
  ["50 plugins", (times) => session(50 * times, 1)],
  ["100 tools", (times) => session(1, 100 * times)],
  ["1 MB argument", (times) => argument(1e6 * times)],
  ["1,000 messages", (times) => history(1000 * times)],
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
