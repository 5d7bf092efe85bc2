// Shared by the benchmarks. CLINCH_BINARY names a binary to time in place of a fresh release build,
// and CLINCH_BENCH_RUNS changes the number of runs. CLINCH_BENCH_PLUGINS names a folder with other
// people's plugins: `weather-metrics.ts` from Cline's examples, and a clone of typescript-lsp-plugin.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const root = resolve(import.meta.dirname, "..");

/** Odd, so that the median is a time that was measured. */
const RUNS = Number(process.env.CLINCH_BENCH_RUNS || 9);
if (RUNS % 2 !== 1) throw new Error("CLINCH_BENCH_RUNS must be a positive odd number");

function output(program, ...args) {
  const options = { cwd: root, stdio: ["ignore", "pipe", "inherit"], maxBuffer: 1 << 28 };
  return String(execFileSync(program, args, options)).trim();
}

/** The path of one of the crate's benchmark programs. */
export function buildBench(name) {
  // As scripts/release does, or the crate would be built again.
  const build = ["-c", 'source scripts/common.sh && cargo_release build "$@"', "-"];
  const args = ["--message-format=json-render-diagnostics", "--bench", name];
  const lines = output("bash", ...build, ...args).split("\n");
  const messages = lines.map((line) => JSON.parse(line));
  return messages.findLast((it) => it.executable && it.target.name === name).executable;
}

export const binary = resolve(process.env.CLINCH_BINARY || output("scripts/release"));

const scratch = mkdtempSync(join(tmpdir(), "clinch-bench-"));
process.on("exit", () => remove(scratch));
process.on("SIGINT", () => process.exit(130));

/** An empty folder that lasts until the benchmark ends. */
export function newFolder() {
  return mkdtempSync(join(scratch, "folder-"));
}

export function remove(path) {
  rmSync(path, { recursive: true, force: true });
}

/** The path of a third-party plugin. Without CLINCH_BENCH_PLUGINS, its rows are left out. */
export function realPlugin(name) {
  const folder = process.env.CLINCH_BENCH_PLUGINS;
  if (!folder) return console.error(`note: set CLINCH_BENCH_PLUGINS to time ${name} too`);
  const path = resolve(folder, name);
  if (!existsSync(path)) throw new Error(`CLINCH_BENCH_PLUGINS has no ${name}`);
  return path;
}

/** The proportional set size, in MiB, of a process and of all below it. */
export function memoryOf(pid) {
  const read = (path) => readFileSync(`/proc/${pid}/${path}`, "utf8");
  const own = Number(/^Pss: +(\d+)/m.exec(read("smaps_rollup"))[1]) / 1024;
  const threads = readdirSync(`/proc/${pid}/task`);
  const children = threads.flatMap((thread) => read(`task/${thread}/children`).split(" "));
  return children.filter(Boolean).reduce((sum, child) => sum + memoryOf(child), own);
}

/**
 * Runs a program that must succeed, and gives the milliseconds to its first output and its end.
 * With `holds`, the program waits after that output until its input ends, and gives its `mib` too.
 */
export async function time(program, args, { cwd, home, env, holds, input = "" }) {
  // clinch and npm keep caches under HOME, and Cline's loader and Node under TMPDIR.
  const options = { cwd, env: { PATH: process.env.PATH, HOME: home, TMPDIR: home, ...env } };
  const start = performance.now();
  const child = spawn(program, args, {
    ...options,
    stdio: [holds ? "pipe" : "ignore", "pipe", "pipe"],
  });
  child.stdin?.write(input);
  let [toOutput, mib] = [];
  let stdout = "";
  let stderr = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    toOutput ??= performance.now() - start;
    stdout += text;
    if (holds?.(stdout) && mib === undefined) {
      mib = memoryOf(child.pid);
      child.stdin.end();
    }
  });
  child.stderr.setEncoding("utf8").on("data", (text) => {
    stderr += text;
  });
  const [code, signal] = await once(child, "close");
  const toEnd = performance.now() - start;
  if (code !== 0) throw new Error(`${program} ended with ${signal ?? code}\n${stdout}${stderr}`);
  return { toOutput, toEnd, stdout, mib };
}

export function printRow(label, ...cells) {
  console.log(label.padEnd(30) + cells.map((cell) => cell.padStart(12)).join(""));
}

export function printHeading(title, peer, runs = RUNS) {
  console.log(`${title}, median of ${runs} runs`);
  console.log(
    `${cpus()[0]?.model}, ${availableParallelism()} cores; Cline on Node ${process.version}\n`,
  );
  printRow("", "clinch", peer, "ratio");
}

export const median = (times) => times.toSorted((a, b) => a - b)[times.length >> 1];

/** Prints how much longer the first of two runs takes, and fails if that is `limitMs` or more. */
export async function overhead({ label, limitMs }, runBoth) {
  // The difference is small beside the noise, and the runs are short.
  const runs = [];
  while (runs.length < RUNS * 11) runs.push(await runBoth());
  const [extra, base] = [0, 1].map((index) => median(runs.map((run) => run[index])));
  const [added, times] = [extra - base, `${extra.toFixed(1)} ms, against ${base.toFixed(1)} ms`];
  console.log(`\n${label} adds ${added.toFixed(1)} ms: ${times}, median of ${runs.length} runs`);
  if (added >= limitMs) miss(`${label}: the target is under ${limitMs} ms`);
}

/** Each run's figures, by name. The first run is not counted: it fills the caches that are kept. */
export async function repeat(run, count = RUNS) {
  await run();
  const runs = [];
  while (runs.length < Math.min(count, RUNS)) runs.push(await run());
  return runs;
}

export function miss(text) {
  console.error(`error: ${text}`);
  process.exitCode = 1;
}

/** Prints one row of medians, and fails the benchmark if their ratio is under `target`. */
export function report({ label, target, unit = "ms" }, runs) {
  const [clinch, cline] = ["clinch", "cline"].map((host) => median(runs.map((run) => run[host])));
  const ratio = cline / clinch;
  const cells = [clinch, cline].map((figure) => `${figure.toFixed(1)} ${unit}`);
  printRow(label, ...cells, `${ratio.toFixed(1)}x`);
  if (target && ratio < target) miss(`${label}: the target is ${target}x`);
}

/** `runBoth` times the two hosts back to back, so that a change in the machine's load falls on both. */
export async function compare(scenario, runBoth) {
  report(scenario, await repeat(runBoth));
}
