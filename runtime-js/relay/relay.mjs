// Cline runs this in place of its plugin bootstrap, in a worker thread or a child process. It only
// carries messages to and from clinch, which hosts the plugins (`crates/frontends/src/relay`).
//
// It is JavaScript, with its types in comments, because Cline's runtime loads it as it is.

import { spawn } from "node:child_process";
import { openSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parentPort } from "node:worker_threads";

const file = fileURLToPath(new URL("settings.json", import.meta.url));
/** @type {{ binary: string, cline: string, log: string | null }} */
const { binary, cline, log } = JSON.parse(readFileSync(file, "utf8"));

const host = spawn(binary, ["cline", "--host", file], {
  env: { ...process.env, CLINE_DIR: cline },
  stdio: ["pipe", "pipe", log === null ? "inherit" : openSync(log, "a")],
  // Ctrl-C is for Cline, which then ends its plugins in order. The host ends with its input.
  detached: true,
});
const { stdin, stdout } = host;
if (!stdin || !stdout) throw new Error(`cannot start ${binary}`);

/** @param {unknown} message */
function toCline(message) {
  if (parentPort) parentPort.postMessage(message);
  else process.send?.(message);
}

/** @type {(key: string, value: unknown) => unknown} */
function sendable(_key, value) {
  // Cline cuts long texts anywhere, even inside a character.
  if (typeof value === "string") return value.toWellFormed();
  return value instanceof Error ? { ...value, name: value.name, message: value.message } : value;
}

(parentPort ?? process).on("message", (/** @type {{ id: string }} */ call) => {
  try {
    stdin.write(`${JSON.stringify(call, sendable)}\n`);
  } catch (error) {
    // On hearing of a cycle or a BigInt, Cline sends the call again without it.
    toCline({ type: "response", id: call.id, ok: false, error: { message: String(error) } });
  }
});
process.on("disconnect", () => stdin.end());
// A write fails only if the host has exited, which the `close` listener reports.
stdin.on("error", () => {});

createInterface({ input: stdout }).on("line", (line) => toCline(JSON.parse(line)));
host.on("close", (status, signal) => {
  if (status !== 0) throw new Error(`clinch's plugin host ended with ${signal ?? status}`);
});
toCline({ type: "ready" });
