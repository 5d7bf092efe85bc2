// Compares a warm `clinch hook`, whole process, with the same guard as a Node script.
// Run by `make bench`; common.mjs has the options.

import { equal } from "node:assert";
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  binary,
  median,
  miss,
  newFolder,
  printHeading,
  printRow,
  report,
  root,
} from "./common.mjs";

const EVENTS = 201;
const LIMIT_MS = 5;

const [home, cwd] = [newFolder(), newFolder()];
const guard = readFileSync(join(root, "benches/guard.mjs"), "utf8");
mkdirSync(join(home, ".cline/plugins"), { recursive: true });
writeFileSync(join(home, ".cline/plugins/guard.js"), guard);

// One CommonJS file is the form that Node starts fastest.
const script = join(home, "guard.cjs");
writeFileSync(
  script,
  `${guard.replace("export default", "const plugin =")}
  const event = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
  const input = { commands: [event.tool_input.command] };
  const result = plugin.hooks.beforeTool({ toolCall: { toolName: "run_commands" }, input });
  const denial = { permissionDecision: "deny", permissionDecisionReason: result?.reason };
  if (result) require("node:fs").writeSync(1, JSON.stringify({ hookSpecificOutput: denial }));`,
);

const options = { cwd, env: { PATH: process.env.PATH, HOME: home }, encoding: "utf8" };

function eventFor(command) {
  const event = { hook_event_name: "PreToolUse", session_id: "1", cwd, tool_use_id: "1" };
  return JSON.stringify({ ...event, tool_name: "Bash", tool_input: { command } });
}

function timeEvent(command, program, ...args) {
  const input = eventFor(command);
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(program, args, { ...options, input });
  const time = performance.now() - start;
  equal(status, 0, stderr);
  if (program !== "true") equal(stdout.includes("It is a secret."), command === "cat .env");
  return time;
}

/**
 * The median time of the process alone. A shell starts it, as under an agent: Node takes 2 ms or more
 * to fork itself, which is no part of the event.
 */
function timeProcess(command, ...words) {
  const file = join(home, "event.json");
  writeFileSync(file, eventFor(command));
  const loop = `for _ in {1..${EVENTS}}; do
    start=$EPOCHREALTIME; "$@" <"$0" >/dev/null || exit; echo "$start $EPOCHREALTIME"; done`;
  const { status, stdout, stderr } = spawnSync("bash", ["-c", loop, file, ...words], options);
  equal(status, 0, stderr);
  const runs = stdout.trim().split("\n");
  return median(runs.map((run) => run.split(" ")).map(([start, end]) => (end - start) * 1000));
}

printHeading("Hook events", "Node script", EVENTS);
try {
  const first = timeEvent("ls", binary, "hook", "claude");
  for (const [label, command] of [
    ["warm event, allowed", "ls"],
    ["warm event, denied", "cat .env"],
  ]) {
    const runs = Array.from({ length: EVENTS }, () => ({
      clinch: timeEvent(command, binary, "hook", "claude"),
      cline: timeEvent(command, process.execPath, script),
    }));
    report({ label, target: 10 }, runs);
    const time = timeProcess(command, binary, "hook", "claude");
    printRow("  started by a shell", `${time.toFixed(1)} ms`);
    if (time > LIMIT_MS) miss(`${label}: the target is ${LIMIT_MS} ms`);
  }
  printRow("first event (one run)", `${first.toFixed(1)} ms`);
  const floor = median(Array.from({ length: EVENTS }, () => timeEvent("ls", "true")));
  const bare = timeProcess("ls", "/bin/true");
  console.log(
    `\nStarting \`true\` takes ${floor.toFixed(1)} ms from Node, and ${bare.toFixed(1)} ms from a shell.`,
  );
} finally {
  spawnSync(binary, ["stop", "--all"], options);
}
