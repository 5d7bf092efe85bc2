// Built-in tools and other servers' tools, approved through the client.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { clinch, connect, eventually, kitchen, read, write } from "./support.mjs";

const everything = resolve(import.meta.dirname, "../node_modules/.bin/mcp-server-everything");
function configure(mark) {
  const mcpServers = {
    every: { command: everything, env: { MARK: mark }, autoApprove: ["get-env"] },
    itself: { command: clinch, args: ["serve", "--mcp-servers"] },
  };
  const file = `${process.env.HOME}/.cline/data/settings/cline_mcp_settings.json`;
  write(file, JSON.stringify({ mcpServers }));
}
configure("first");

let [asked, answer] = [[], { action: "decline" }];
const args = [...kitchen, "--built-in-tools", "--mcp-servers"];
const { call, text, names, notices, log, close } = await connect(process.argv[2], args, {
  elicit(request, signal) {
    asked.push(request);
    return typeof answer === "function" ? answer(signal) : answer;
  },
});

const listed = await names();
for (const name of ["echo", "run_commands", "every__echo"]) assert(listed.includes(name), name);
await eventually(() => log().includes("does not connect to itself"));

write("menu.txt", "soup\n");
assert.match(await text("read_files", { files: [{ path: "menu.txt" }] }), /1 \| soup/);
assert.match(await text("every__get-env"), /"MARK": "first"/);
assert.deepEqual(asked, []);

const edit = { path: "menu.txt", old_text: "soup", new_text: "stew" };
assert.equal(await text("editor", edit), 'the user did not approve this call of "editor"');
assert.match(asked[0].message, /it changes files[\s\S]*\n-soup\n\+stew/);
assert.equal((await call("every__echo", { message: "hi" })).isError, true);
assert.equal(read("menu.txt"), "soup\n");

answer = { action: "accept", content: {} };
assert.equal((await call("editor", edit)).isError, false);
assert.equal(read("menu.txt"), "stew\n");
assert.equal(await text("every__echo", { message: "hi" }), "Echo: hi");
assert.match(await text("bash", { command: "echo ready" }), /ready/);
assert.equal(read("guarded.txt"), "x");
assert.equal(await text("echo", { text: "spicy" }), '{"text":"spicy"}');
assert.equal(asked.length, 6);

answer = { action: "accept", content: { answer: "rye" } };
assert.equal(await text("ask_question", { question: "Bread?", options: ["white", "rye"] }), "rye");
assert.deepEqual(asked[6].requestedSchema.properties.answer.enum, ["white", "rye"]);

assert.equal((await call("skills", { skill: "baking" })).isError, true);
answer = { action: "decline" };
await call("editor", { path: "new.txt", new_text: "a\u001b[2K\rb" });
assert.match(asked[7].message, /a\\u001b\[2K\\u000d/);

// A question goes when its call does.
const [cancelling, withdrawn] = [new AbortController(), Promise.withResolvers()];
answer = (signal) => {
  signal.addEventListener("abort", withdrawn.resolve);
  cancelling.abort();
  return withdrawn.promise;
};
await assert.rejects(call("bash", { command: "true" }, { signal: cancelling.signal }));
await withdrawn.promise;

configure("second");
notices.length = 0;
const restart = () => JSON.parse(execFileSync(clinch, ["mcp", "restart", "every", "--json"]));
assert.equal(restart().restarted.length, 1);
assert.match(await text("every__get-env"), /"MARK": "second"/);
await eventually(() => notices.some(({ method }) => method === "notifications/tools/list_changed"));

await close();
await eventually(() => restart().restarted.length === 0);
