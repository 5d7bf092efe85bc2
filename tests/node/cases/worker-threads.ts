import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  MessageChannel,
  receiveMessageOnPort,
  Worker,
  type WorkerOptions,
} from "node:worker_threads";
import { nextUncaught, script } from "./support.ts";

function thread(code: string, options?: WorkerOptions): Worker {
  const names = "{ MessageChannel, parentPort, receiveMessageOnPort, workerData }";
  return new Worker(script(`const ${names} = require("worker_threads");\n${code}`), options);
}

/** This is how tinypool's threads take their tasks. */
export async function aStartedPortCanBeReadWhileTheThreadBlocks() {
  const { port1, port2 } = new MessageChannel();
  port1.postMessage("task");
  const worker = thread(
    `workerData.start();
    workerData.on("message", () => {});
    parentPort.postMessage(receiveMessageOnPort(workerData));`,
    { workerData: port2, transferList: [port2] },
  );
  assert.deepEqual(await once(worker, "message"), [{ message: "task" }]);
}

export async function messagesKeepTheirOrderHoweverTheyAreRead() {
  const { port1, port2 } = new MessageChannel();
  const received: number[] = [];
  port2.on("message", (message) => received.push(message));
  for (let sent = 0; sent < 200; sent += 2) {
    port1.postMessage(sent);
    await new Promise((resolve) => setTimeout(resolve));
    port1.postMessage(sent + 1);
    received.push(receiveMessageOnPort(port2)?.message);
  }
  port1.close();
  await once(port2, "close");
  assert.deepEqual(received, [...Array(200).keys()]);
}

export async function aPortCarriesBuffersAndUndefined() {
  const { port1, port2 } = new MessageChannel();
  const { buffer } = Uint8Array.of(7);
  port1.postMessage(buffer, [buffer]);
  port1.postMessage(undefined);
  assert.deepEqual(await once(port2, "message"), [Uint8Array.of(7).buffer]);
  assert.deepEqual(await once(port2, "message"), [undefined]);
}

export async function aMessageWaitsForAListener() {
  const { port1, port2 } = new MessageChannel();
  port1.postMessage(1);
  await once(port2, "message");
  await new Promise((resolve) => setTimeout(resolve));
  port1.postMessage(2);
  port1.close();
  await new Promise((resolve) => setTimeout(resolve, 10));
  assert.deepEqual(await once(port2, "message"), [2]);
}

export async function aPortThatIsNeverEmptyCanBeClosed() {
  const { port1, port2 } = new MessageChannel();
  port1.on("message", () => port2.postMessage("again"));
  port2.postMessage("first");
  setTimeout(() => port1.close());
  assert.equal((await once(port1, "close")).length, 1);
}

export async function aPortFromAThreadIsAnEmitter() {
  const worker = thread(`const { port1, port2 } = new MessageChannel();
    port1.on("message", (number) => port1.postMessage(number + 1));
    parentPort.postMessage({ port: port2 }, [port2]);`);
  const [{ port }] = await once(worker, "message");
  const answer = new Promise((resolve) => port.once("message", resolve).postMessage(1));
  assert.equal(await answer, 2);
}

export async function aLargeBufferReachesAThread() {
  const worker = thread(`parentPort.on("message", (it) => parentPort.postMessage(it.length));`);
  const bytes = new Uint8Array(200 << 20);
  worker.postMessage(bytes, [bytes.buffer]);
  assert.deepEqual(await once(worker, "message"), [200 << 20]);
}

export async function aThreadThatOutgrowsItsLimitFailsAlone() {
  const code = "for (const all = []; ; ) all.push([all.length]);";
  const worker = thread(code, { resourceLimits: { maxOldGenerationSizeMb: 32 } });
  assert.equal((await once(worker, "error"))[0].code, "ERR_WORKER_OUT_OF_MEMORY");
}

export async function exitFollowsTerminate() {
  const worker = thread("setInterval(() => {}, 1000)");
  await once(worker, "online");
  const terminated = worker.terminate();
  assert.deepEqual([await once(worker, "exit"), await terminated], [[1], 1]);
}

export async function aThreadEndsWhenItStopsListening() {
  for (const stop of ["close()", "removeAllListeners('message').unref()"]) {
    const worker = thread(`parentPort.on("message", () => {
      parentPort.${stop};
      setTimeout(() => (process.exitCode = 3));
    });`);
    worker.postMessage("stop");
    assert.deepEqual(await once(worker, "exit"), [3], stop);
  }
}

export async function aThreadsErrorKeepsItsDetails() {
  const error = `Object.assign(new RangeError("bad"), { code: "E_BAD", name: "Mine" })`;
  for (const code of [
    `throw ${error}`,
    `setTimeout(() => { throw ${error} })`,
    `Promise.reject(${error})`,
  ]) {
    const [thrown] = await once(thread(code), "error");
    assert.ok(thrown instanceof RangeError, code);
    assert.deepEqual(
      [thrown.message, Reflect.get(thrown, "code"), thrown.name],
      ["bad", "E_BAD", "Mine"],
    );
    assert.match(String(thrown.stack), /script\.cjs:2/);
  }
}

export async function aThreadsErrorWithNoListenerIsUncaught() {
  thread("throw new Error('in the thread')");
  assert.equal((await nextUncaught()).message, "in the thread");
}

export function capturedOutputIsNotPrinted() {
  const path = script(`const { Worker, isMainThread } = require("worker_threads");
    if (isMainThread) {
      const { stdout, stderr } = new Worker(__filename, { stdout: true, stderr: true });
      for (const each of [stdout, stderr]) each.on("data", (it) => process.stdout.write("got " + it));
    } else {
      process.stdout.write("a\\n", () => console.error("b"));
    }`);
  const { stdout, stderr } = spawnSync(process.execPath, [path], { encoding: "utf8" });
  assert.deepEqual([stdout, stderr], ["got a\ngot b\n", ""]);
}

export async function aThreadsChildrenGetItsEnvironment() {
  const code = `parentPort.postMessage(String(require("child_process").execSync("echo $WORD")))`;
  assert.deepEqual(await once(thread(code, { env: { WORD: "a" } }), "message"), ["a\n"]);
}
