import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { text } from "node:stream/consumers";
import { listen, nextUncaught } from "./support.ts";

/** This is how `got` times out. Had the request been sent again, it would wait for ever. */
export async function aTimerEndsARequestOnAReusedSocket() {
  const agent = new http.Agent({ keepAlive: true });
  const server = http.createServer((request, response) => request.url === "/" && response.end());
  const target = { ...(await listen(server)), agent };
  http.get(target, (response) => response.resume());
  await once(agent, "free");

  const request = http.get({ ...target, path: "/silent" });
  await once(server, "request");
  const timeout = Object.assign(new Error("too slow"), { code: "ETIMEDOUT" });
  setTimeout(() => request.destroy(timeout));
  assert.deepEqual([await once(request, "error"), request.reusedSocket], [[timeout], true]);
}

export async function aHandlersErrorIsUncaught() {
  const server = http.createServer(() => assert.fail("in the handler"));
  http.get(await listen(server)).on("error", () => {});
  assert.equal((await nextUncaught()).message, "in the handler");
}

export async function aBadRequestSaysWhatIsWrong() {
  const server = http.createServer();
  const client = net.connect(await listen(server)).end("Nonsense\r\n\r\n");
  const [error, socket] = await once(server, "clientError");
  socket.end(error.code);
  assert.equal(await text(client), "HPE_INVALID_METHOD");
}

export async function aBadConnectionDoesNotDisturbTheNext() {
  const server = http.createServer((request, response) => response.end(request.url));
  const address = await listen(server);
  const bad = net.connect(address);
  bad.write("Nonsense\r\n");
  const [, badSocket] = await once(server, "clientError");
  server.on("clientError", (_, socket) => assert.equal(socket, badSocket));

  const good = net.connect(address);
  await once(server, "connection");
  bad.write("More nonsense\r\n");
  await once(badSocket.resume(), "data");
  good.write("GET /good HTTP/1.0\r\n\r\n");
  assert.match(await text(good), /\/good$/);
}

export async function aBodyThatNobodyReadsIsDiscarded() {
  const server = http.createServer((request, response) =>
    setTimeout(() => response.end(request.method)),
  );
  const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  const target = { ...(await listen(server)), agent };
  const post = http.request({ ...target, method: "POST" }, (response) => response.resume());
  await once(post.end(Buffer.alloc(32 << 20)), "finish");
  assert.equal(await text((await once(http.get(target), "response"))[0]), "GET");
}

export async function aBodyCanBeReadOnAfterTheAnswer() {
  const server = http.createServer();
  const post = http.request({ ...(await listen(server)), method: "POST" });
  const body = new Promise((resolve) =>
    server.on("request", (request, response) =>
      request.once("data", () => {
        request.pause();
        response.end(() => setTimeout(() => resolve(text(request))));
      }),
    ),
  );
  post.write("first");
  post.end("second");
  assert.equal(await body, "second");
}

export async function aServerThatIsHandedSocketsKeepsThemAlive() {
  const server = http.createServer((request, response) => response.end(request.url));
  const address = await listen(net.createServer((socket) => server.emit("connection", socket)));
  const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  const get = async (path: string) => {
    const [response] = await once(http.get({ ...address, agent, path }), "response");
    return text(response);
  };
  assert.deepEqual(await Promise.all(["/a", "/b"].map(get)), ["/a", "/b"]);
}

export async function pipelinedRequestsGetLargeAnswers() {
  const body = "a".repeat(1 << 20);
  const server = http.createServer((_, response) => response.end(body));
  const client = net.connect(await listen(server));
  const answers = text(client);
  for (const connection of [...Array(9).fill("keep-alive"), "close"]) {
    client.write(`GET / HTTP/1.1\r\nHost: a\r\nConnection: ${connection}\r\n\r\n`);
    await once(server, "request");
  }
  assert.equal((await answers).split(body).length - 1, 10);
}
