// Shared by the benchmarks. CLINCH_BINARY names a binary to time in place of a fresh release build,
// and CLINCH_BENCH_RUNS changes the number of runs.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const root = resolve(import.meta.dirname, "..");

/** Odd, so that the median is a time that was measured. */
const RUNS = Number(process.env.CLINCH_BENCH_RUNS || 9);
if (RUNS % 2 !== 1) throw new Error("CLINCH_BENCH_RUNS must be a positive odd number");

function buildRelease() {
  execFileSync("cargo", ["build", "--locked", "--release"], { cwd: root, stdio: "inherit" });
  return resolve(root, process.env.CARGO_TARGET_DIR || "target", "release/clinch");
}

export const binary = resolve(process.env.CLINCH_BINARY || buildRelease());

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

/** Runs a program that must succeed, and gives the milliseconds to its first output and its end. */
export async function time(program, args, { cwd, home, env }) {
  // clinch and npm keep caches under HOME, and Cline's loader and Node under TMPDIR.
  const options = { cwd, env: { PATH: process.env.PATH, HOME: home, TMPDIR: home, ...env } };
  const start = performance.now();
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  let toOutput;
  let stdout = "";
  let stderr = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    toOutput ??= performance.now() - start;
    stdout += text;
  });
  child.stderr.setEncoding("utf8").on("data", (text) => {
    stderr += text;
  });
  const [code, signal] = await once(child, "close");
  const toEnd = performance.now() - start;
  if (code !== 0) throw new Error(`${program} ended with ${signal ?? code}\n${stdout}${stderr}`);
  return { toOutput, toEnd, stdout };
}

function printRow(label, ...cells) {
  console.log(label.padEnd(30) + cells.map((cell) => cell.padStart(12)).join(""));
}

export function printHeading(title, peer) {
  console.log(`${title}, median of ${RUNS} runs`);
  console.log(
    `${cpus()[0]?.model}, ${availableParallelism()} cores; Cline on Node ${process.version}\n`,
  );
  printRow("", "clinch", peer, "ratio");
}

const median = (times) => times.toSorted((a, b) => a - b)[times.length >> 1];

/** Prints how much longer the first of two runs takes, and fails if that is `limitMs` or more. */
export async function overhead({ label, limitMs }, runBoth) {
  // The difference is small beside the noise, and the runs are short.
  const runs = [];
  while (runs.length < RUNS * 11) runs.push(await runBoth());
  const [extra, base] = [0, 1].map((index) => median(runs.map((run) => run[index])));
  const [added, times] = [extra - base, `${extra.toFixed(1)} ms, against ${base.toFixed(1)} ms`];
  console.log(`\n${label} adds ${added.toFixed(1)} ms: ${times}, median of ${runs.length} runs`);
  if (added >= limitMs) {
    console.error(`error: ${label}: the target is under ${limitMs} ms`);
    process.exitCode = 1;
  }
}

/**
 * Prints one row of medians, and fails the benchmark if their ratio is under `target`. `runBoth`
 * times the two hosts back to back, so that a change in the machine's load falls on both.
 */
export async function compare({ label, target }, runBoth) {
  // Not counted: it fills the kernel's caches, and those of the hosts' that the case keeps.
  await runBoth();
  const runs = [];
  while (runs.length < RUNS) runs.push(await runBoth());
  const [clinch, cline] = ["clinch", "cline"].map((host) => median(runs.map((run) => run[host])));
  const ratio = cline / clinch;
  printRow(label, `${clinch.toFixed(1)} ms`, `${cline.toFixed(1)} ms`, `${ratio.toFixed(1)}x`);
  if (target && ratio < target) {
    console.error(`error: ${label}: the target is ${target}x`);
    process.exitCode = 1;
  }
}
