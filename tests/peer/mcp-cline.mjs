// Lists a server's tools with Cline's own client: `node mcp-cline.mjs <settings file> <name>`.

import { createDefaultMcpServerClientFactory, resolveMcpServerRegistrations } from "@cline/core";

const [filePath, name] = process.argv.slice(2);
const registration = resolveMcpServerRegistrations({ filePath }).find((it) => it.name === name);
const client = await createDefaultMcpServerClientFactory({ settingsPath: filePath })(registration);
await client.connect();
console.log(JSON.stringify((await client.listTools()).map((tool) => tool.name)));
await client.disconnect();
