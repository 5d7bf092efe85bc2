// The client that @modelcontextprotocol/conformance runs: `node mcp-conformance.mjs <clinch> <url>`.
// It is a user who calls the server's first tool, and runs any login that clinch advises.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";

const [binary, url] = process.argv.slice(2);
const { client_id, client_secret } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const home = resolve(mkdtempSync("home-"));
const env = { HOME: home, CLINE_MCP_SETTINGS_PATH: `${home}/settings.json` };
const oauthClient = client_id && { clientId: client_id, clientSecret: client_secret };
const server = { type: "streamableHttp", url, oauthClient };
writeFileSync(env.CLINE_MCP_SETTINGS_PATH, JSON.stringify({ mcpServers: { server } }));

async function clinch(...args) {
  const child = spawn(binary, args, { env, stdio: ["ignore", "pipe", "pipe"] });
  let stderr = "";
  let visit;
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
    const page = stderr.match(/^(http:.*)\n/m)?.[1];
    if (page) visit ??= fetch(page);
  });
  const [stdout, [status]] = await Promise.all([text(child.stdout), once(child, "close")]);
  await visit;
  console.error(`$ clinch ${args.join(" ")}\n${stderr}`);
  return { stdout, stderr, status };
}

async function use() {
  const test = await clinch("mcp", "test", "--json");
  const [tool] = JSON.parse(test.stdout).results[0].tools ?? [];
  return tool ? clinch("call", "--yes", tool.name, '{"a":2,"b":3}') : test;
}

let outcome = await use();
for (let logins = 0; logins < 2; logins++) {
  const advice = outcome.stderr.match(/`clinch mcp login server(?: --scope='?(.*?)'?)?`/);
  if (!advice) break;
  const scope = advice[1] ? ["--scope", advice[1]] : [];
  const login = await clinch("mcp", "login", "server", "--no-browser", ...scope);
  outcome = login.status ? login : await use();
}
process.exit(outcome.status);
