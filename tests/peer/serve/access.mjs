// Who may use the HTTP endpoint.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { request } from "node:http";
import { listen, write } from "./support.mjs";

const body = JSON.stringify({
  jsonrpc: "2.0",
  id: 1,
  method: "initialize",
  params: {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "t", version: "1" },
  },
});

function status(url, headers = {}) {
  const usual = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  return new Promise((resolve, reject) => {
    const options = { method: "POST", agent: false, headers: { ...usual, ...headers } };
    const answered = (response) => resolve(response.resume().statusCode);
    request(url, options, answered).on("error", reject).end(body);
  });
}

const open = await listen([]);
assert.equal(open.url.hostname, "127.0.0.1");
assert.equal(await status(open.url), 401);
assert.equal(statSync(open.tokenFile).mode & 0o777, 0o600);
assert.match(open.headers.authorization, /^Bearer \w{32}$/);
assert.match(open.log(), /"Authorization":"Bearer <token>"/);
for (const [headers, expected] of [
  [{}, 200],
  [{ origin: "http://localhost:5173" }, 200],
  [{ origin: "https://example.com" }, 403],
  [{ origin: "http://localhost.example.com" }, 403],
  [{ origin: "null" }, 403],
]) {
  const found = await status(open.url, { ...open.headers, ...headers });
  assert.equal(found, expected, JSON.stringify(headers));
}
assert.equal(await status(new URL("/other", open.url), open.headers), 404);
await assert.rejects(listen([], { address: open.url.port }), /cannot listen on 127.0.0.1/);
assert.equal(await open.stop(), 143);
const again = await listen([]);
assert.deepEqual(again.headers, open.headers);
await again.stop();

write("token.txt", "\ufeffsesame\r\n");
for (const [args, env] of [
  [["--token-file", "token.txt"], {}],
  [[], { CLINCH_SERVE_TOKEN: "sesame" }],
]) {
  const guarded = await listen(args, { env });
  for (const [headers, expected] of [
    [{}, 401],
    [{ authorization: "Bearer sesam" }, 401],
    [{ authorization: "Basic sesame" }, 401],
    [{ authorization: "bearer sesame", host: "proxy.example.com" }, 200],
    [{ authorization: "Bearer sesame", origin: "https://example.com" }, 403],
  ]) {
    assert.equal(await status(guarded.url, headers), expected, JSON.stringify(headers));
  }
  await guarded.stop();
}
