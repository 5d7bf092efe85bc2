// Runs Node's own tests with clinch as `node`, and compares the outcome with `known-failures.txt`.
// Start it through scripts/node-tests, which takes the network away first.

import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";

type Outcome = "passed" | "failed" | "skipped";

/** Each module, and how the names of its tests start. */
const MODULES = {
  child_process: /^test-child-process[-.]/,
  fs: /^test-fs[-.]/,
  http: /^test-http[-.]/,
  https: /^test-https[-.]/,
  net: /^test-net[-.]/,
  sqlite: /^test-sqlite[-.]/,
  stream: /^test-stream[23s]?[-.]/,
  worker_threads: /^test-worker[-.]/,
};

/** A test with one of these reaches into Node's own sources or V8's, which no package can. */
const PRIVATE_FLAGS = /^--(expose.internals|expose.externalize.string|allow.natives.syntax)/;

const KNOWN_FAILURES = join(import.meta.dirname, "known-failures.txt");

const { values: options, positionals: filters } = parseArgs({
  allowPositionals: true,
  options: {
    binary: { type: "string", default: "" },
    tests: { type: "string", default: "" },
    logs: { type: "string" },
    timeout: { type: "string", default: "30" },
    update: { type: "boolean" },
  },
});

const folder = resolve(options.tests, "parallel");
const scratch = fs.mkdtempSync(join(tmpdir(), "node-"));
const node = join(scratch, "node");
const running = new Set<number>();

function killGroup(pid: number): void {
  running.delete(pid);
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // It left nothing running.
  }
}

/** The words of a `// Flags:` or `// Env:` line. */
function header(source: string, name: string): string[] {
  return new RegExp(`^// ${name}:(.*)`, "m").exec(source)?.[1]?.match(/\S+/g) ?? [];
}

async function runTest(name: string): Promise<Outcome> {
  const path = join(folder, name);
  const source = fs.readFileSync(path, "utf8");
  const flags = header(source, "Flags");
  if (flags.some((flag) => PRIVATE_FLAGS.test(flag))) return "skipped";

  const home = fs.mkdtempSync(join(scratch, "t"));
  const child = spawn(node, [...flags, path], {
    cwd: resolve(options.tests, ".."),
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
    env: {
      HOME: home,
      PATH: `${scratch}:/usr/bin:/bin`,
      TMPDIR: home,
      NODE_SKIP_FLAG_CHECK: "1",
      NODE_TEST_DIR: home,
      // Every test would otherwise fail for `Deno` and the web globals.
      NODE_TEST_KNOWN_GLOBALS: "0",
      ...Object.fromEntries(header(source, "Env").map((pair) => pair.split("="))),
    },
  });
  await once(child, "spawn");
  const pid = child.pid as number;
  running.add(pid);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      if (output.length < 1 << 16) output += chunk;
    });
  }
  const timer = setTimeout(() => {
    output += "\nTimed out\n";
    killGroup(pid);
    // A detached grandchild may still hold these.
    child.stdout.destroy();
    child.stderr.destroy();
  }, Number(options.timeout) * 1000);
  child.on("exit", () => killGroup(pid));
  const [status] = await once(child, "close");
  clearTimeout(timer);
  // Some tests make paths that are too long for `rmSync`.
  await once(spawn("rm", ["-rf", home]), "exit");

  if (status === 0) return /^1\.\.0 # Skipped/m.test(output) ? "skipped" : "passed";
  if (options.logs) fs.writeFileSync(join(options.logs, `${name}.log`), output);
  return "failed";
}

async function runAll(names: string[]): Promise<Map<string, Outcome>> {
  const outcomes = new Map<string, Outcome>();
  const queue = names.values();
  const runQueue = async () => {
    for (const name of queue) outcomes.set(name, await runTest(name));
  };
  // Many tests only wait.
  await Promise.all(Array.from({ length: 2 * availableParallelism() }, runQueue));
  return outcomes;
}

/** A line is a name. One that ends in `?` depends on timing, and may go either way. */
function readKnownFailures(): { comments: string[]; entries: Set<string> } {
  const lines = fs.readFileSync(KNOWN_FAILURES, "utf8").split("\n").filter(Boolean);
  return {
    comments: lines.filter((line) => line.startsWith("#")),
    entries: new Set(lines.filter((line) => !line.startsWith("#"))),
  };
}

function printRates(outcomes: Map<string, Outcome>): void {
  console.log("| Module | Passed | Run | Rate | Skipped |\n|---|--:|--:|--:|--:|");
  for (const [module, pattern] of Object.entries({ ...MODULES, All: /^/ })) {
    const count = (wanted: Outcome) =>
      [...outcomes].filter(([name, outcome]) => pattern.test(name) && outcome === wanted).length;
    const passed = count("passed");
    const run = passed + count("failed");
    const rate = Math.floor((100 * passed) / run);
    if (run) console.log(`| ${module} | ${passed} | ${run} | ${rate}% | ${count("skipped")} |`);
  }
}

process.on("SIGINT", () => process.exit(130));
process.on("SIGTERM", () => process.exit(143));
process.on("exit", () => {
  running.forEach(killGroup);
  fs.rmSync(scratch, { recursive: true, force: true });
});
fs.symlinkSync(fs.realpathSync(options.binary), node);
if (options.logs) fs.mkdirSync(options.logs, { recursive: true });

const isWanted = (name: string) => !filters.length || filters.some((part) => name.includes(part));
const names = fs
  .readdirSync(folder)
  .filter((name) => /\.m?js$/.test(name) && isWanted(name))
  .filter((name) => Object.values(MODULES).some((pattern) => pattern.test(name)));
if (!names.length) throw new Error(`no test in ${folder} matches`);

const outcomes = await runAll(names);
const { comments, entries } = readKnownFailures();
const surprises: string[] = [];
for (const name of new Set([...names, ...[...entries].filter(isWanted)])) {
  const outcome = outcomes.get(name) ?? "does not exist";
  if (name.endsWith("?") || entries.has(`${name}?`)) continue;
  if ((outcome === "failed") === entries.has(name)) continue;
  surprises.push(entries.delete(name) ? `${name} is listed, but ${outcome}` : `${name} failed`);
  if (outcome === "failed") entries.add(name);
}
for (const surprise of surprises) console.error(surprise);
printRates(outcomes);
if (options.update) {
  fs.writeFileSync(KNOWN_FAILURES, `${[...comments, ...[...entries].sort()].join("\n")}\n`);
} else if (surprises.length) {
  console.error(`${surprises.length} outcomes differ from the list; --update accepts them`);
  process.exitCode = 1;
}
