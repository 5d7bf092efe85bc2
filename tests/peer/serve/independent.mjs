// No call pays for another, and a plugin keeps what it was given. The argument names the case.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { clinch, connect, eventually, plugin, read, write } from "./support.mjs";

const untilGo = 'execSync("until [ -e go ]; do sleep 0.02; done")';

/** Starts a call, and waits for its first update. */
async function begin({ call }, name, options) {
  const begun = Promise.withResolvers();
  const result = call(name, {}, { onprogress: begun.resolve, ...options });
  await begun.promise;
  return { result };
}

const cases = {
  async observers() {
    const tools = {
      block: `emitUpdate(1); ${untilGo}; return process.pid;`,
      seen: "return { pid: process.pid, seen };",
    };
    const hooks = `async onEvent({ type, toolCall }) {
      if (type === "tool-started") await sleep(20);
      if (toolCall.toolName === "other") seen.push(type);
    }`;
    write("a.ts", plugin("a", tools, { head: "const seen = [];", hooks }));
    write("b.ts", plugin("b", { other: "return 'answered';" }));
    execFileSync(clinch, ["plugin", "limit", "./a.ts", "--hook-timeout", "2"]);
    const server = await connect("stdio", ["--plugin=a.ts", "--plugin=b.ts"]);
    const { result } = await begin(server, "block");
    assert.equal(await server.text("other"), "answered");
    await sleep(3000);
    write("go", "");
    const pid = Number((await result).content[0].text);
    const state = async () => (await server.call("seen")).structuredContent;
    await eventually(async () => (await state()).seen.length === 2);
    assert.deepEqual(await state(), { pid, seen: ["tool-started", "tool-finished"] });
    assert.doesNotMatch(server.log(), /warning/);
    return server;
  },

  async queue() {
    const work = "for (const end = Date.now() + 100; Date.now() < end; ); return 'done';";
    const tools = { now: work, later: `await sleep(10); ${work}` };
    write("p.ts", plugin("p", tools, { timeoutMs: 2000 }));
    const server = await connect("stdio", ["--plugin=p.ts"]);
    for (const name of ["now", "later"]) {
      const texts = await Promise.all(Array.from({ length: 35 }, () => server.text(name)));
      assert.deepEqual(new Set(texts), new Set(["done"]));
    }
    return server;
  },

  async stuck() {
    const tools = {
      never: "await new Promise(() => {});",
      patient: "emitUpdate(1); while (!fs.existsSync('go')) await sleep(20); return 'done';",
    };
    write("p.ts", plugin("p", tools, { timeoutMs: "name === 'never' ? 200 : 60000" }));
    const server = await connect("stdio", ["--plugin=p.ts"]);
    const { result } = await begin(server, "patient");
    assert.match(await server.text("never"), /timed out after 0.2 s/);
    write("go", "");
    assert.equal((await result).content[0].text, "done");
    return server;
  },

  async crash() {
    const tools = {
      die: `emitUpdate(1); ${untilGo}; process.exit(3);`,
      note: "fs.appendFileSync('runs', input.id); return 'done';",
    };
    write("p.ts", plugin("p", tools));
    const server = await connect("stdio", ["--plugin=p.ts"]);
    const { result } = await begin(server, "die");
    const waiting = ["a", "b", "c"].map((id) => server.text("note", { id }));
    await server.client.ping();
    write("go", "");
    assert.match((await result).content[0].text, /exited with status 3/);
    assert.deepEqual(await Promise.all(waiting), ["done", "done", "done"]);
    assert.equal([...read("runs")].sort().join(""), "abc");
    return server;
  },

  async cancelled() {
    const tools = { spin: "emitUpdate(1); for (;;) {}", ping: "return 'pong';" };
    write("p.ts", plugin("p", tools, { timeoutMs: 3_600_000 }));
    const server = await connect("stdio", ["--plugin=p.ts"]);
    const controller = new AbortController();
    const { result } = await begin(server, "spin", { signal: controller.signal });
    controller.abort();
    await assert.rejects(result);
    assert.equal(await server.text("ping"), "pong");
    return server;
  },

  async overlapping() {
    const tools = { slow: "await sleep(50); execSync('sleep 2'); return 'done';" };
    write("p.ts", plugin("p", tools, { timeoutMs: 3500 }));
    const server = await connect("stdio", ["--plugin=p.ts"]);
    const texts = await Promise.all([1, 2, 3].map(() => server.text("slow")));
    assert.deepEqual(texts, ["done", "done", "done"]);
    return server;
  },

  async withdrawn() {
    const tools = {
      block: `emitUpdate(1); ${untilGo}; return 'done';`,
      pay: "fs.appendFileSync('paid', input.id); return 'done';",
      linger:
        "emitUpdate(1); fs.writeFileSync('pid', String(process.pid)); for (;;) await sleep(20);",
    };
    write("p.ts", plugin("p", tools, { timeoutMs: "name === 'linger' ? 1000 : 60000" }));
    const server = await connect("stdio", ["--plugin=p.ts"]);
    const { result } = await begin(server, "block");
    await assert.rejects(server.call("pay", { id: "a" }, { signal: AbortSignal.timeout(100) }));
    const kept = server.text("pay", { id: "b" });
    await server.client.ping();
    await sleep(200);
    write("go", "");
    await Promise.all([result, kept]);
    assert.equal(read("paid"), "b");

    const controller = new AbortController();
    const lingering = await begin(server, "linger", { signal: controller.signal });
    controller.abort();
    await assert.rejects(lingering.result);
    await eventually(() => read("pid") && !existsSync(`/proc/${read("pid")}`));
    return server;
  },

  async restart() {
    const head = `fs.appendFileSync("starts", "x"); while (fs.existsSync("slow")) await sleep(20);`;
    write("p.ts", plugin("p", { die: "process.exit(1);", ping: "return 'pong';" }, { head }));
    const server = await connect("stdio", ["--plugin=p.ts"]);
    write("slow", "");
    await server.call("die");
    for (let count = 0; count < 6; count++) {
      await assert.rejects(server.call("ping", {}, { signal: AbortSignal.timeout(100) }));
    }
    rmSync("slow");
    assert.equal(await server.text("ping"), "pong");
    assert.equal(read("starts"), "xx");
    return server;
  },

  async temporary() {
    const where = "fs.writeFileSync(process.env.TMPDIR + '/x', ''); return process.env.TMPDIR;";
    write("p.ts", plugin("p", { where, die: "process.exit(1);" }));
    const server = await connect("stdio", ["--plugin=p.ts"]);
    const scratch = dirname(await server.text("where"));
    const count = readdirSync(scratch).length;
    for (let round = 0; round < 3; round++) {
      await server.call("die");
      await server.text("where");
    }
    assert.equal(readdirSync(scratch).length, count);
    for (const doomed of [(own) => own, dirname]) {
      rmSync(doomed(await server.text("where")), { recursive: true });
      assert(existsSync(`${await server.text("where")}/x`));
    }
    return server;
  },

  async granted() {
    const [file, folder] = ["notes.txt", "shelf"].map((name) => `${process.env.HOME}/${name}`);
    const save = (text) => {
      write(`${file}.new`, text);
      renameSync(`${file}.new`, file);
    };
    save("one");
    write(`${folder}/book`, "first");
    write(`${file}.other`, "not granted");
    const cat = "return ++count + ' ' + fs.readFileSync(input.path, 'utf8');";
    write("p.ts", plugin("p", { cat }, { head: "let count = 0;" }));
    const grants = [file, folder].map((path) => `--allow-read=${path}`);
    const server = await connect("stdio", ["--plugin=p.ts", ...grants]);
    assert.equal(await server.text("cat", { path: file }), "1 one");
    save("two");
    assert.equal(await server.text("cat", { path: file }), "2 two");
    assert((await server.call("cat", { path: `${file}.other` })).isError);
    rmSync(folder, { recursive: true });
    write(`${folder}/book`, "second");
    assert.match(await server.text("cat", { path: `${folder}/book` }), /^\d second$/);
    return server;
  },

  /** The plugin reads a file between the two steps of a save that changes nothing. */
  async torn() {
    const head = `const until = async (name) => { while (!fs.existsSync(name)) await sleep(20); };
      const isFirst = !fs.existsSync("loading");
      fs.writeFileSync("loading", "");
      if (isFirst) await until("emptied");
      const { word } = await import("./word.ts");
      if (!word) { fs.writeFileSync("read", ""); await until("saved"); throw new Error("torn"); }`;
    const [folder, word] = [`${process.env.HOME}/p`, 'export const word = "whole";'];
    write(`${folder}/package.json`, "{}");
    write(`${folder}/word.ts`, word);
    write(`${folder}/index.ts`, plugin("p", { say: "return 'first';" }));
    const server = await connect("stdio", ["--watch", "--plugin", folder]);
    write(`${folder}/index.ts`, plugin("p", { say: "return word;" }, { head }));
    await eventually(() => existsSync("loading"));
    write(`${folder}/word.ts`, "");
    write("emptied", "");
    await eventually(() => existsSync("read"));
    write(`${folder}/word.ts`, word);
    write("saved", "");
    await eventually(async () => (await server.text("say").catch(String)) === "whole");
    return server;
  },
};

await (await cases[process.argv[2]]()).close();
