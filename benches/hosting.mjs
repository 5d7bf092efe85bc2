// What sessions.mjs and scale.mjs share: a host that has started, made one call, and waits.

import { ok } from "node:assert";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binary, buildBench, newFolder, root, time } from "./common.mjs";

const echo = join(root, "benches/echo.ts");
const host = process.env.CLINCH_BENCH_HOST || buildBench("host");
const hasLine = (text) => text.endsWith("\n");

/** A home with that many copies of the small plugin, each with that many tools. */
export function homeWith(plugins, tools = 1) {
  const home = newFolder();
  const folder = join(home, ".cline/plugins");
  mkdirSync(folder, { recursive: true });
  const source = readFileSync(join(root, "benches/word-count.ts"), "utf8");
  const files = Array.from({ length: plugins }, (_, index) => {
    const copy = source
      .replace('"word-count"', `"plugin-${index}"`)
      .replace("api.registerTool(", `for (let n = 0; n < ${tools}; n++) api.registerTool(`)
      .replace('"count_words"', `"count_${index}_" + n`);
    const file = join(folder, `plugin-${index}.ts`);
    writeFileSync(file, copy);
    return file;
  });
  return { home, files, cwd: newFolder() };
}

const call = { name: "count_0_0", arguments: { text: "to be" } };

/** `serve` answers nothing until every plugin is set up. */
export async function heldByClinch({ home, cwd }) {
  const clientInfo = { name: "bench", version: "1" };
  const messages = [
    {
      id: 1,
      method: "initialize",
      params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo },
    },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/list" },
    { id: 3, method: "tools/call", params: call },
  ];
  const input = messages.map((it) => `${JSON.stringify({ jsonrpc: "2.0", ...it })}\n`).join("");
  const holds = (text) => text.split("\n").length > 3;
  const run = await time(binary, ["serve"], { cwd, home, input, holds });
  const replies = run.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const result = (id) => replies.find((reply) => reply.id === id).result;
  ok(result(3).structuredContent.words === 2);
  return { ...run, tools: result(2).tools.length };
}

async function inCline(job, place) {
  const args = [
    join(root, "tests/peer/driver.mjs"),
    JSON.stringify([{ workspace: place.cwd, ...job }]),
  ];
  const run = await time(process.execPath, args, place);
  return { ...run, ...JSON.parse(run.stdout) };
}

export async function heldByCline({ home, cwd, files }) {
  const calls = [{ tool: call.name, input: call.arguments }];
  const job = { plugins: files, calls, hold: true, inspect: true };
  const run = await inCline(job, { cwd, home, holds: hasLine });
  ok(run.results[0].output.words === 2 && run.plugins.length === files.length);
  return run;
}

/** `{p50, p99, mib}` for one of the works in host.rs. */
export async function echoInClinch(work, size) {
  const place = { cwd: newFolder(), home: newFolder(), holds: hasLine };
  const { stdout, mib } = await time(host, [binary, echo, work, String(size)], place);
  return { ...JSON.parse(stdout), mib };
}

export function echoInCline(repeat) {
  const calls = [{ tool: "echo", input: { text: "hello" } }];
  return inCline({ plugins: [echo], calls, repeat }, { cwd: newFolder(), home: newFolder() });
}
