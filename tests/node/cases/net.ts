import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import net from "node:net";
import { listen, nextUncaught, script } from "./support.ts";

type Arrange = (client: net.Socket, server: net.Server, fail: () => void) => void;

export async function aListenersErrorIsUncaught() {
  const throwers: Record<string, Arrange> = {
    connection: (_, server, fail) => server.on("connection", fail),
    connect: (client, _, fail) => client.on("connect", fail),
    data: (client, _, fail) => client.on("data", fail),
    write: (client, _, fail) => client.write(Buffer.alloc(16 << 20), fail),
    finish: (client, _, fail) => client.end().on("finish", fail),
    close: (client, _, fail) => client.destroy().on("close", fail),
  };
  for (const [event, arrange] of Object.entries(throwers)) {
    const server = net.createServer((socket) =>
      socket
        .on("error", () => {})
        .resume()
        .write("a"),
    );
    const uncaught = nextUncaught();
    arrange(net.connect(await listen(server)), server, () => assert.fail(event));
    assert.equal((await uncaught).message, event);
  }
}

export function aListenersErrorEndsAScriptWithItsMessage() {
  const path = script(`const net = require("net");
    const server = net.createServer(() => { throw new Error("in the listener"); });
    server.listen(0, "127.0.0.1", () => net.connect(server.address().port, "127.0.0.1"));`);
  const { status, stderr } = spawnSync(process.execPath, [path], { encoding: "utf8" });
  assert.equal(status, 1);
  assert.match(stderr, /Error: in the listener/);
}

export async function aRefusalWithNoListenerIsUncaught() {
  const server = net.createServer();
  const address = await listen(server);
  await once(server.close(), "close");
  net.connect(address);
  assert.match((await nextUncaught()).message, /ECONNREFUSED/);
}
