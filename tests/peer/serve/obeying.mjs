// What a command takes away or replaces, a running server without --watch gives up at once.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { clinch, connect, eventually, fixture, plugin, read, write } from "./support.mjs";

const run = (...args) => execFileSync(clinch, args, { stdio: "pipe" });
const start = (...args) => promisify(execFile)(clinch, args);
const outside = `${process.env.HOME}/outside.txt`;
const isChanging = () => readdirSync(`${process.env.HOME}/.cline/clinch/changes`).length > 0;

/** Each answer is the version of its code, and that of a file which it reads only then. */
function release(version) {
  const own = `return "${version} " + fs.readFileSync(new URL("version.txt", import.meta.url));`;
  write("source/version.txt", version);
  write("source/package.json", JSON.stringify({ name: "p", version: `${version}.0.0` }));
  const tools = {
    own,
    held: `emitUpdate(1); while (!fs.existsSync("go")) await sleep(20); ${own}`,
    cat: "return fs.readFileSync(input.path, 'utf8');",
    [`since${version}`]: "",
  };
  write("source/index.ts", plugin("p", tools, { hooks: "afterTool() {}" }));
}

release("1");
write(outside, "outside");
write("plan.txt", "plan");
run("plugin", "install", "./source");
run("plugin", "allow", "p", "--read", outside);
const guard = "beforeTool: ({ input }) => input.bad && { skip: true, reason: 'guarded' }";
write(`${process.env.HOME}/.cline/plugins/guard.ts`, plugin("guard", {}, { hooks: guard }));
const other = `${process.env.HOME}/.cline/plugins/other.ts`;
write(other, plugin("other", { count: "return ++count;" }, { head: "let count = 0;" }));
run("mcp", "add", "far", "--yes", "--", process.execPath, fixture("mcp/reporter.cjs"));

const { call, text, names, notices, close } = await connect("stdio", ["--mcp-servers"]);

assert.equal(await text("cat", { path: outside }), "outside");
run("plugin", "revoke", "p", "--read", outside);
assert((await call("cat", { path: outside })).isError);

assert.equal(await text("cat", { path: "plan.txt" }), "plan");
run("secrets", "add", "plan.txt");
assert((await call("cat", { path: "plan.txt" })).isError);

// A command does not load an edit that it has nothing to do with.
assert.equal(await text("count"), "1");
const source = read(other);
write(other, "export default {");
notices.length = 0;
run("tool", "disable", "cat");
assert.match(await text("cat", { path: "source/version.txt" }), /is disabled/);
assert(!(await names()).includes("cat"));
await eventually(() => notices.some(({ method }) => method.includes("tools/list_changed")));
assert.equal(await text("count"), "2");
write(other, source);

const isRemote = (name) => name.startsWith("far__");
assert((await names()).some(isRemote));
run("mcp", "disable", "far");
assert(!(await names()).some(isRemote));

assert.match(await text("own", { bad: true }), /guarded/);
run("plugin", "disable", "guard");
assert.equal(await text("own", { bad: true }), "1 1");

// An update waits for a call that is running, and the next call has the new version.
const begun = Promise.withResolvers();
const running = call("held", {}, { onprogress: begun.resolve });
await begun.promise;
release("2");
const updating = start("plugin", "update", "p");
await eventually(isChanging);
assert.equal(await text("count"), "3");
write("go", "");
assert.equal((await running).content[0].text, "1 1");
await updating;
assert.equal(await text("own"), "2 2");
await eventually(async () => (await names()).includes("since2"));

// A process that has read a grant, and waits for a change before it starts the plugin, loses it too.
rmSync("go");
run("tool", "reset", "cat");
run("plugin", "allow", "p", "--read", outside);
const begunAgain = Promise.withResolvers();
const holding = call("held", {}, { onprogress: begunAgain.resolve });
await begunAgain.promise;
const rollingBack = start("plugin", "rollback", "p");
await eventually(isChanging);
const late = start("call", "cat", JSON.stringify({ path: outside }));
const refused = assert.rejects(late, /may not read|was stopped|taken away/);
await sleep(1000);
run("plugin", "revoke", "p", "--read", outside);
await Promise.all([holding, rollingBack, refused]);

// Calls from other processes overlap the swaps, and each meets one whole version.
let isDone = false;
async function keepCalling() {
  while (!isDone) assert.match((await start("call", "own")).stdout, /^"(\d) \1"\n$/);
}
async function keepSwapping() {
  for (let round = 0; round < 12; round++) await start("plugin", "rollback", "p");
  isDone = true;
}
await Promise.all([keepCalling(), keepCalling(), keepSwapping()]);

await assert.rejects(call("own", { "$serde_json::private::RawValue": "{}" }), { code: -32602 });

run("plugin", "disable", "p");
await assert.rejects(call("own"), /there is no tool "own"/);
await close();
