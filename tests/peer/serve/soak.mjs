// Many calls from 32 clients while one plugin is killed again and again. Every call must get its
// own reply. The argument is the number of calls; from 100,000, memory must not grow either.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { kitchen, listen, messagesIn, read, write } from "./support.mjs";

const [CALLS, CLIENTS] = [Number(process.argv[2]), 32];

write(
  "victim.ts",
  `export default { name: "victim", manifest: { capabilities: ["tools"] }, setup(api) {
    api.registerTool({ name: "victim", execute: (input) => ({ ...input, pid: process.pid }) });
  } };`,
);
const server = await listen([...kitchen, "--plugin", "victim.ts"]);
const agent = new Agent({ keepAlive: true });

function post(message, session) {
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
  const children = read(`/proc/${pid}/task/${pid}/children`).split(" ").filter(Boolean);
  return children.reduce((sum, child) => sum + memory(child), own);
}

const samples = [];
let [sent, failed, kills, victim] = [0, 0, 0, undefined];

function sample() {
  try {
    samples.push({ mib: memory(server.pid), files: readdirSync(`/proc/${server.pid}/fd`).length });
  } catch {
    // A process ended while it was being read.
  }
}

async function client() {
  const clientInfo = { name: "soak", version: "1" };
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
  const { session } = await post({ id: 0, method: "initialize", params });
  await post({ method: "notifications/initialized" }, session);
  while (sent < CALLS) {
    const id = ++sent;
    if (id % (CALLS / 100) === 0) sample();
    const params = { name: id % 4 ? "echo" : "victim", arguments: { id } };
    const { replies } = await post({ id, method: "tools/call", params }, session);
    assert.deepEqual(
      replies.map((reply) => reply.id),
      [id],
    );
    const { isError, content, structuredContent } = replies[0].result;
    if (isError) {
      assert.match(content[0].text, /^plugin "victim", .*its process/);
      failed++;
    } else {
      assert.equal(structuredContent.id, id);
      victim = structuredContent.pid ?? victim;
    }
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
await Promise.all([killer(), ...Array.from({ length: CLIENTS }, client)]);
const seconds = (performance.now() - start) / 1000;

const median = (part, key) => part.map((it) => it[key]).sort((a, b) => a - b)[part.length >> 1];
const quarters = [0, 1, 2, 3].map((n) =>
  samples.slice((n * samples.length) / 4, ((n + 1) * samples.length) / 4),
);
const [mib, files] = ["mib", "files"].map((key) => quarters.map((part) => median(part, key)));
console.log(
  `${sent} calls from ${CLIENTS} clients in ${seconds.toFixed(0)} s, each with its reply`,
);
console.log(`${kills} kills failed ${failed} calls, all of the plugin that was killed`);
console.log(`By quarter: ${mib.map(Math.round).join(", ")} MiB; ${files.join(", ")} open files`);

assert(kills >= 3);
assert(files[3] <= files[1] + 8, "descriptors leak");
// The first quarter fills V8's heaps, and the replies that are kept for a client that reconnects.
if (CALLS >= 100_000) assert(mib[3] <= mib[1] * 1.05, "memory grows");
agent.destroy();
await server.stop();
