// Another server's results, passed on to the client.

import assert from "node:assert/strict";
import { connect, write } from "./support.mjs";

const up = { command: process.execPath, args: [process.argv[2]], autoApprove: ["report"] };
const settings = `${process.env.HOME}/.cline/data/settings/cline_mcp_settings.json`;
write(settings, JSON.stringify({ mcpServers: { up } }));
const { call, close } = await connect("stdio", ["--mcp-servers"]);

const content = [{ type: "text", text: "out of soup" }];
for (const isError of [true, false]) {
  const passed = await call("up__report", { result: { content, isError, traceId: "a1" } });
  assert.deepEqual([passed.content, passed.isError], [content, isError]);
}
await close();
