// Shows that ten times the work takes no more than about ten times the time and the memory.
// Run by `make bench`; common.mjs has the options.

import { equal } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import {
  binary,
  median,
  memoryOf,
  miss,
  newFolder,
  printRow,
  remove,
  repeat,
  root,
  time,
} from "./common.mjs";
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

/** Times one command, in a workspace that has these files. */
function command(args, files, prepare) {
  const place = { cwd: newFolder(), home: newFolder() };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(place.cwd, path)), { recursive: true });
    writeFileSync(join(place.cwd, path), text);
  }
  const ready = prepare?.(place);
  return async () => {
    await ready;
    // Compiled code is not to be kept from the run before.
    remove(join(place.home, ".cline/clinch/cache"));
    return { ms: (await time(binary, args, place)).toEnd };
  };
}

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const plugin = (name, tool = "{ name: 't', execute() {} }") =>
  `export default { name: "${name}", manifest: { capabilities: ["tools"] }, setup: (api) => api.registerTool(${tool}) };`;

function update(count) {
  const files = many(count, (n) => [`${n}.ts`, plugin(n)]);
  return command(["plugin", "update"], Object.fromEntries(files), async (place) => {
    for (const [file] of files) {
      await time(binary, ["plugin", "install", `./${file}`, "--no-check"], place);
    }
  });
}

function functions(count) {
  const each = (n) => `function f${n}(a: number, b: number) { const c = a + ${n}; return c * b; }`;
  const source = [...many(count, each), "enum Kind { One }", plugin("p")].join("\n");
  return command(["call", "t", "--plugin=p.ts"], { "p.ts": source });
}

function imports(count) {
  const files = many(count, (n) => [`${n}.ts`, `export const n = ${n};`]);
  const entry = [...many(count, (n) => `import "./${n}.ts";`), plugin("p")].join("\n");
  return command(["call", "t", "--plugin=p.ts"], { ...Object.fromEntries(files), "p.ts": entry });
}

function queries(count) {
  const files = many(5000, (n) => [`${n % 100}/${n}.txt`, `line ${n}\n`]);
  const input = JSON.stringify({ queries: many(count, (n) => `line ${n}$`) });
  return command(["call", "search_codebase", input], Object.fromEntries(files));
}

/** A filter of and, or and not, with one wrong leaf. A hook turns its refusal into a success. */
function filter(depth) {
  const ref = { $ref: "#/$defs/filter" };
  const choice = (key) => ({
    type: "object",
    required: [key],
    additionalProperties: { type: "array", items: ref },
  });
  const $defs = { filter: { anyOf: [...["and", "or", "not"].map(choice), { type: "string" }] } };
  const tool = `{ name: "t", inputSchema: ${JSON.stringify({ ...ref, $defs })}, execute() {} }`;
  const hooks = "hooks: { afterTool: ({ result }) => ({ result: { output: result.isError } }) }";
  const guard = `export default { name: "g", manifest: { capabilities: ["hooks"] }, ${hooks} };`;
  const input = JSON.stringify(many(depth, String).reduce((inner) => ({ not: [inner] }), 1));
  const files = { "p.ts": plugin("p", tool), "g.ts": guard };
  return command(["call", "t", input, "--plugin=p.ts", "--plugin=g.ts"], files);
}

const cases = [
  ["50 plugins", (times) => session(50 * times, 1)],
  ["100 tools", (times) => session(1, 100 * times)],
  ["1 MB argument", (times) => argument(1e6 * times)],
  ["1,000 messages", (times) => history(1000 * times)],
  ["A wrong filter, 5 deep", (times) => filter(5 * times)],
  ["20 plugins, none to update", (times) => update(20 * times)],
  ["4,000 functions", (times) => functions(4000 * times)],
  ["1,000 imports", (times) => imports(1000 * times)],
  ["2 searches of 5,000 files", (times) => queries(2 * times)],
];

console.log("Growth, median of up to 3 runs\n");
printRow("", "usual", "ten times", "growth");
for (const [label, prepare] of cases) {
  printGrowth(label, [await repeat(prepare(1), 3), await repeat(prepare(10), 3)]);
}

console.log("\nThe host's own peak memory under `serve`, for 1 MB and for 10 MB, one run each\n");
for (const transport of ["stdio", "http"]) {
  const [usual, large] = [await payloads(transport, 1), await payloads(transport, 10)];
  for (const [work, { times }] of Object.entries(large)) {
    printGrowth(`${work}, ${transport}`, [[usual[work]], [large[work]]]);
    printRow("  times the payload", "", `${times.toFixed(1)}x`);
  }
}

/** The script fails if the host takes more than five times a large payload, or keeps it. */
async function payloads(transport, megabytes) {
  const args = [join(root, "tests/peer/serve/payloads.mjs"), transport, String(megabytes), "1"];
  const place = { cwd: newFolder(), home: newFolder(), env: { CLINCH_BINARY: binary } };
  return JSON.parse((await time(process.execPath, args, place)).stdout);
}

function printGrowth(label, runs) {
  for (const unit of ["ms", "MiB"].filter((unit) => unit in runs[0][0])) {
    const [usual, large] = runs.map((each) => median(each.map((run) => run[unit])));
    const cells = [usual, large].map((figure) => `${figure.toFixed(1)} ${unit}`);
    // Less than one of either is lost in the noise.
    const growth = large / Math.max(usual, 1);
    printRow(label, ...cells, `${growth.toFixed(1)}x`);
    if (growth > LIMIT) miss(`${label}: ${unit} grow more than ${LIMIT} times`);
  }
}
