// Many calls from 32 clients, while one plugin is killed again and again and another is updated.
// Some of the calls edit one file, and some are cancelled. Every other call must get its own reply,
// and no edit may be lost. The argument is the number of calls; from 100,000, memory must not grow.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { clinch, kitchen, listen, messagesIn, plugin, read, write } from "./support.mjs";

const [CALLS, CLIENTS] = [Number(process.argv[2]), 32];

write(
  "victim.ts",
  `export default { name: "victim", manifest: { capabilities: ["tools"] }, setup(api) {
    api.registerTool({ name: "victim", execute: (input) => ({ ...input, pid: process.pid }) });
  } };`,
);

/** Its answer has the version of its code, and that of a file which it reads at each call. */
async function release(version, ...command) {
  const file = "+fs.readFileSync(new URL('version.txt', import.meta.url), 'utf8')";
  const tools = {
    versioned: `return { ...input, code: ${version}, file: ${file} };`,
    slow: "await sleep(50);",
  };
  write("source/package.json", '{ "name": "moving" }');
  write("source/version.txt", String(version));
  write("source/index.ts", plugin("moving", tools));
  await promisify(execFile)(clinch, ["plugin", ...command]);
}
await release(0, "install", "./source");

/** Each client counts up on a line of its own. */
const counts = Array(CLIENTS).fill(0);
const lineOf = (number) => `client ${number}: ${counts[number]}.`;
const tally = () => counts.map((_, number) => `${lineOf(number)}\n`).join("");
write("tally.txt", tally());

const plugins = [...kitchen, "--plugin=victim.ts", "--plugin=moving"];
const server = await listen([...plugins, "--built-in-tools", "--yes"]);
const agent = new Agent({ keepAlive: true });

function post(message, session, onHeaders) {
  const headers = {
    ...server.headers,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...(session && { "mcp-session-id": session }),
  };
  return new Promise((resolve, reject) => {
    const options = { method: "POST", agent, headers, signal: AbortSignal.timeout(120_000) };
    request(server.url, options, (response) => {
      const session = response.headers["mcp-session-id"];
      onHeaders?.(response);
      const replied = (chunks) => resolve({ session, replies: messagesIn(chunks.join("")) });
      response.toArray().then(replied, reject);
    })
      .on("error", reject)
      .end(JSON.stringify({ jsonrpc: "2.0", ...message }));
  });
}

/** Proportional set size, in MiB, of a process and of all below it. */
function memory(pid) {
  const own = Number(/^Pss: +(\d+)/m.exec(read(`/proc/${pid}/smaps_rollup`))?.[1] ?? 0) / 1024;
  const childrenOf = (thread) => read(`/proc/${pid}/task/${thread}/children`).split(" ");
  const children = readdirSync(`/proc/${pid}/task`).flatMap(childrenOf).filter(Boolean);
  return children.reduce((sum, child) => sum + memory(child), own);
}

const samples = [];
let [sent, failed, kills, cancellations, version, victim] = [0, 0, 0, 0, 0, undefined];

function sample() {
  try {
    samples.push({ mib: memory(server.pid), files: readdirSync(`/proc/${server.pid}/fd`).length });
  } catch {
    // A process ended while it was being read.
  }
}

async function call(id, session, name, input, onHeaders) {
  const params = { name, arguments: input };
  const { replies } = await post({ id, method: "tools/call", params }, session, onHeaders);
  assert.deepEqual(
    replies.map((reply) => reply.id),
    [id],
  );
  return replies[0].result;
}

async function edit(id, session, number) {
  const old_text = lineOf(number);
  counts[number]++;
  const input = { path: "tally.txt", old_text, new_text: lineOf(number) };
  const { structuredContent } = await call(id, session, "editor", input);
  assert(structuredContent.success, structuredContent.error);
}

async function cancel(id, session) {
  const accepted = Promise.withResolvers();
  call(id, session, "slow", {}, accepted.resolve).catch(accepted.reject);
  const response = await accepted.promise;
  await post({ method: "notifications/cancelled", params: { requestId: id } }, session);
  response.destroy();
  cancellations++;
}

async function echo(id, session, name) {
  const least = version;
  const { isError, content, structuredContent } = await call(id, session, name, { id });
  if (isError) {
    assert.match(content[0].text, /^plugin "victim", .*its process/);
    failed++;
    return;
  }
  const { code, file, pid } = structuredContent;
  assert.equal(structuredContent.id, id);
  assert(name !== "versioned" || (code === file && code >= least), `${code}, ${file}, ${least}`);
  victim = pid ?? victim;
}

async function client(_, number) {
  const clientInfo = { name: "soak", version: "1" };
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
  const { session } = await post({ id: 0, method: "initialize", params });
  await post({ method: "notifications/initialized" }, session);
  while (sent < CALLS) {
    const id = ++sent;
    if (id % (CALLS / 100) === 0) sample();
    if (id % 50 === 1) await edit(id, session, number);
    else if (id % 50 === 3) await cancel(id, session);
    else await echo(id, session, ["victim", "echo", "versioned", "echo"][id % 4]);
  }
}

async function updater() {
  for (let due = 0; sent < CALLS; await sleep(5)) {
    if (sent < due) continue;
    due = sent + Math.max(CALLS / 50, 500);
    await release(version + 1, "update", "moving");
    version++;
  }
}

async function killer() {
  const killed = new Set();
  for (let due = 0; sent < CALLS; await sleep(5)) {
    if (victim === undefined || killed.has(victim) || sent < due) continue;
    process.kill(victim, "SIGKILL");
    killed.add(victim);
    due = sent + Math.max(CALLS / 200, 250);
    kills++;
  }
}

const start = performance.now();
await Promise.all([killer(), updater(), ...Array.from({ length: CLIENTS }, client)]);
const seconds = (performance.now() - start) / 1000;

const median = (part, key) => part.map((it) => it[key]).sort((a, b) => a - b)[part.length >> 1];
const quarters = [0, 1, 2, 3].map((n) =>
  samples.slice((n * samples.length) / 4, ((n + 1) * samples.length) / 4),
);
const [mib, files] = ["mib", "files"].map((key) => quarters.map((part) => median(part, key)));
console.log(
  `${sent} calls from ${CLIENTS} clients in ${seconds.toFixed(0)} s, each with its reply unless cancelled`,
);
console.log(`${kills} kills failed ${failed} calls, all of the plugin that was killed`);
const edits = counts.reduce((sum, count) => sum + count);
console.log(`${edits} edits of one file, ${cancellations} cancellations and ${version} updates`);
console.log(`By quarter: ${mib.map(Math.round).join(", ")} MiB; ${files.join(", ")} open files`);

assert.equal(read("tally.txt"), tally());
assert(kills >= 3 && version >= 1);
assert(files[3] <= files[1] + 8, "descriptors leak");
// The first quarter fills V8's heaps, and the replies that are kept for a client that reconnects.
if (CALLS >= 100_000) assert(mib[3] <= mib[1] * 1.05, "memory grows");
agent.destroy();
await server.stop();
