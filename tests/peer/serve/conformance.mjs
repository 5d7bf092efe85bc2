// Runs the official suite, which fails too if a scenario that is listed as inapplicable passes.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { resolve } from "node:path";
import { fixture, kitchen, listen } from "./support.mjs";

const server = await listen([...kitchen, "--plugin", fixture("serve/conformance.ts")]);

// The suite cannot send a token, so this adds it.
const proxy = createServer((incoming, outgoing) => {
  const options = { method: incoming.method, headers: { ...incoming.headers, ...server.headers } };
  const passed = request(server.url, options, (answer) => {
    outgoing.writeHead(answer.statusCode, answer.headers).flushHeaders();
    answer.on("error", () => outgoing.destroy()).pipe(outgoing);
  });
  incoming.pipe(passed.on("error", () => outgoing.destroy()));
  outgoing.on("close", () => passed.destroy());
});
await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
const url = `http://127.0.0.1:${proxy.address().port}/mcp`;

const baseline = resolve(import.meta.dirname, "inapplicable.yml");
const args = ["--url", url, "--suite", "all", "--expected-failures", baseline];
const suite = spawn("conformance", ["server", ...args], { stdio: "inherit" });
[process.exitCode] = await once(suite, "exit");
await server.stop();
