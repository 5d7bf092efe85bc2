// What a plugin has, as a client sees it over the transport that the argument names.

import assert from "node:assert/strict";
import { LoggingMessageNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { connect, eventually, kitchen, read } from "./support.mjs";

const { client, call, text, close } = await connect(process.argv[2], kitchen);

assert.equal(client.getServerVersion().name, "clinch");
assert.equal(client.getInstructions(), "Wash your hands.\n\nKeep knives sharp.");

const { tools } = await client.listTools();
const schemas = Object.fromEntries(tools.map((tool) => [tool.name, tool.inputSchema]));
assert.equal(Object.keys(schemas).join(), "echo,shout,loose,either,pid,burn,photo,simmer,wait");
assert.deepEqual(schemas.loose, { type: "object", properties: { anything: {} } });
assert.deepEqual(schemas.shout.properties, { input: { type: "string" } });
assert.deepEqual(Object.keys(schemas.either.$defs), ["count"]);
assert.equal(await text("either", { input: [1] }), "[1]");
assert.equal(await text("shout", { input: "hot" }), "HOT");

assert.deepEqual(await call("echo", { text: "plain" }), {
  content: [{ type: "text", text: '{"text":"salted"}' }],
  structuredContent: { text: "salted" },
  isError: false,
});
assert.deepEqual((await call("photo")).content, [
  { type: "text", text: '{"of":"soup","picture":"[image 1]"}' },
  { type: "image", data: "AAAA", mimeType: "image/png" },
]);
const large = "x".repeat(5 << 20);
assert.equal(await text("shout", { input: large }), large.toUpperCase());

for (const [name, input, message] of [
  ["burn", {}, /^the toast is burnt$/],
  ["echo", { text: "poison" }, /^not in this kitchen$/],
  ["echo", { text: "spicy" }, /needs approval, because a hook's policy asks for it/],
  ["echo", { text: 5 }, /invalid input: text: it is not of type "string"/],
]) {
  const { isError, content } = await call(name, input);
  assert.equal(isError, true);
  assert.match(content[0].text, message);
}
await assert.rejects(call("eco"), { code: -32602, message: /did you mean "echo"/ });
await assert.rejects(call("run_commands", { commands: ["true"] }), { code: -32602 });

const [logs, updates] = [[], []];
client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => logs.push(params));
await client.setLoggingLevel("info");
// The SDK's own listener is gone by the time that it would hear what came just before the result.
const receive = client.transport.onmessage;
client.transport.onmessage = (message) => {
  if (message.method === "notifications/progress") updates.push(message.params);
  receive(message);
};
await call("simmer", {}, { onprogress() {} });
assert.deepEqual(
  updates.map(({ progressToken, ...rest }) => rest),
  [
    { progress: 1, message: "warm" },
    { progress: 50, total: 100 },
    { progress: 51, message: '{"bubbles":3}' },
  ],
);
await eventually(() => logs.length > 0);
assert.deepEqual(logs, [{ level: "info", logger: "kitchen", data: "lid on" }]);

const [pid, cancelling] = [await text("pid"), new AbortController()];
await assert.rejects(
  call("wait", {}, { signal: cancelling.signal, onprogress: () => cancelling.abort() }),
);
await eventually(() => read("journal.txt") === "aborted\n");
assert.equal(await text("pid"), pid);

assert.deepEqual((await client.listPrompts()).prompts, [
  {
    name: "order",
    description: "Orders a dish",
    arguments: [{ name: "input", description: "The text after the command", required: false }],
  },
]);
assert.deepEqual(
  (await client.getPrompt({ name: "order", arguments: { input: "soup" } })).messages,
  [
    { role: "assistant", content: { type: "text", text: "Coming up" } },
    { role: "user", content: { type: "text", text: "Cook soup" } },
  ],
);
await assert.rejects(client.getPrompt({ name: "pay" }), { code: -32602 });

const [uri, mimeType] = ["skill://leek%20soup/SKILL.md", "text/markdown"];
assert.deepEqual((await client.listResources()).resources, [
  { uri, mimeType, name: "leek soup", description: "How to make soup" },
]);
assert.deepEqual((await client.readResource({ uri })).contents, [
  { uri, mimeType, text: "Sweat the leeks first." },
]);
await assert.rejects(client.readResource({ uri: "file:///etc/passwd" }), { code: -32002 });

await close();
await eventually(() => read("journal.txt") === "aborted\ndisposed\n");
