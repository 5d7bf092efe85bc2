// Makes each [tool, input] of the JSON list on standard input with the SDK's own built-in tools, in
// the current folder, and prints the list of their outputs.

import { json } from "node:stream/consumers";
import { createDefaultExecutors, createDefaultTools } from "@cline/core";

// With ripgrep on the path, a search gives one hit for each file.
process.env.PATH = "/nowhere";

const options = { executors: createDefaultExecutors(), cwd: process.cwd() };
const tools = [
  ...createDefaultTools(options),
  ...createDefaultTools({ ...options, enableEditor: false, enableApplyPatch: true }),
];
const context = { agentId: "test", iteration: 1, metadata: { modelSupportsImages: true } };
const outputs = [];
for (const [name, input] of await json(process.stdin)) {
  const tool = tools.find((each) => each.name === name);
  outputs.push(await tool.execute(input, context).catch(() => "invalid input"));
}
// Each tool leaves a timer running.
process.stdout.write(JSON.stringify(outputs), () => process.exit());
