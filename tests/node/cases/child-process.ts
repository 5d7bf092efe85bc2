import assert from "node:assert/strict";
import { execFileSync, fork, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { script } from "./support.ts";

export async function aShellInterpretsTheArguments() {
  const [command, args] = ["echo a", ["$((1 + 1))", "'b  c'", "|", "tr", "a", "A"]];
  assert.equal(await text(spawn(command, args, { shell: true }).stdout), "A 2 b  c\n");
  assert.equal(String(spawnSync(command, args, { shell: true }).stdout), "A 2 b  c\n");
}

export async function argumentsNeedNotBeStrings() {
  const args = [1, true, new URL("http://a.test")] as unknown as string[];
  for (const options of [{}, { shell: true }]) {
    assert.equal(await text(spawn("echo", args, options).stdout), "1 true http://a.test/\n");
    assert.equal(String(execFileSync("echo", args, options)), "1 true http://a.test/\n");
  }
}

export async function everyMessageArrivesBeforeClose() {
  const path = script("for (let i = 0; i < 50; i++) process.send(i); process.exit()");
  for (const serialization of ["json", "advanced"] as const) {
    const child = fork(path, { serialization });
    const messages: unknown[] = [];
    child.on("message", (message) => messages.push(message));
    await once(child, "close");
    assert.deepEqual(messages, [...Array(50).keys()]);
  }
}

export async function aGrandchildDoesNotHoldTheChannelOpen() {
  const child = fork(
    script(`const job = require("child_process").spawn("sleep", ["600"], { stdio: "ignore" });
      process.send(job.pid, () => process.exit());`),
  );
  const [[job]] = await Promise.all([once(child, "message"), once(child, "close")]);
  assert.ok(process.kill(job));
}

export async function aMessageMayHoldTheEnvironment() {
  const child = fork(script("process.send({ env: process.env })"), { env: { WORD: "a" } });
  const [[message], [status]] = await Promise.all([once(child, "message"), once(child, "exit")]);
  assert.deepEqual([message.env.WORD, status], ["a", 0]);
}

export function pipedInputCloses() {
  const code = "process.stdin.resume().on('close', () => console.log('closed'))";
  assert.equal(String(execFileSync(process.execPath, ["-e", code], { input: "a" })), "closed\n");
}

export function aScriptCanCollectGarbage() {
  const printed = execFileSync(process.execPath, ["--expose-gc", "-p", "gc(), typeof gc"]);
  assert.equal(String(printed), "function\n");
}

export function aScriptRunsItsTests() {
  const run = (expected: number) => {
    const path = script(`const { describe, it, beforeEach, mock } = require("node:test");
      describe("suite", () => {
        const hook = mock.fn();
        beforeEach(hook);
        it("counts", (t) => t.assert.equal(hook.mock.callCount(), ${expected}, "a wrong count"));
        it("mocks", (t) => t.assert.equal(t.mock.fn(() => 1)(), 1));
      });`);
    return spawnSync(process.execPath, [path], { encoding: "utf8" });
  };
  const [right, wrong] = [run(1), run(2)];
  assert.deepEqual([right.status, wrong.status], [0, 1]);
  assert.match(right.stdout, /counts/);
  assert.match(wrong.stdout, /a wrong count/);
}
