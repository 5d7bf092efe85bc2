// A small internet on loopback, for a process that has network and mount namespaces of its own.
// It prints a line when it is ready, logs what reaches it to `log`, and ends with its input.

import { execSync } from "node:child_process";
import dgram from "node:dgram";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { text } from "node:stream/consumers";

/** The first two share a server, as hosts behind a CDN do. */
const ADDRESSES = {
  "api.test": "203.0.113.1",
  "other.test": "203.0.113.1",
  "a.api.test": "203.0.113.1",
  "elsewhere.test": "203.0.113.2",
  "intranet.test": "127.0.0.2",
};

fs.writeFileSync("resolv.conf", "nameserver 127.0.0.9\n");
fs.writeFileSync("nsswitch.conf", "hosts: files dns\n");
const names = [...Object.keys(ADDRESSES), "proxied.test"].map((name) => `DNS:${name}`);
const certify = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
execSync(
  `ip link set lo up
  ip address add 203.0.113.1/32 dev lo
  ip address add 203.0.113.2/32 dev lo
  mount --bind resolv.conf /etc/resolv.conf
  mount --bind nsswitch.conf /etc/nsswitch.conf
  ${certify} -subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
  ${certify} -subj /CN=site -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=${names}
  git init -q --bare repo.git && git -C repo.git update-server-info`,
  { stdio: "pipe", shell: "/bin/bash" },
);

const log = (line) => fs.appendFileSync("log", `${line}\n`);

const dns = dgram.createSocket("udp4").on("message", (query, { port, address }) => {
  const labels = [];
  let end = 12;
  for (; query[end]; end += query[end] + 1) {
    labels.push(query.toString("latin1", end + 1, end + 1 + query[end]));
  }
  const found = ADDRESSES[labels.join(".")];
  log(`lookup ${labels.join(".")}`);
  const hasAnswer = found && query.readUInt16BE(end + 1) === 1;
  const head = [...query.subarray(0, 2), 0x81, found ? 0x80 : 0x83, 0, 1, 0, +!!hasAnswer];
  const answer = hasAnswer ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, ...found.split(".")] : [];
  const bytes = [...head, 0, 0, 0, 0, ...query.subarray(12, end + 5), ...answer];
  dns.send(Buffer.from(bytes), port, address);
});

let streams = 0;

/** Repeats the request, as an API's error message might. */
async function echo(request, response) {
  if (request.url === "/streams") return response.end(String(streams));
  if (request.url === "/refuse") return response.writeHead(413, { connection: "close" }).end();
  if (request.url === "/stream") {
    streams++;
    return response.on("close", () => streams--).write("first\n");
  }
  const { host, authorization = "", "x-note": note = "" } = request.headers;
  const login = /^Basic (.*)/.exec(authorization);
  const parts = [host, request.url, authorization, login && atob(login[1]), note];
  const line = [...parts, await text(request)].filter(Boolean).join(" ");
  log(`request ${line}`);
  if (request.url.startsWith("/repo.git/")) {
    fs.readFile(`.${request.url.split("?")[0]}`, (_, bytes) => response.end(bytes));
  } else {
    response.setHeader("x-echo", authorization).end(`got ${line.replace(login?.[0], "")}`);
  }
}

const tls = { key: fs.readFileSync("site.key"), cert: fs.readFileSync("site.pem") };
const site = https.createServer(tls, echo).on("upgrade", (request, socket) => {
  log(`request ${request.headers.host} upgrade ${request.headers.authorization}`);
  socket.write("HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n");
  socket.pipe(socket);
});
const proxy = http.createServer(echo).on("connect", (request, socket) => {
  log(`tunnel ${request.url} ${request.headers["proxy-authorization"]}`);
  socket.write("HTTP/1.1 200 OK\r\n\r\n");
  site.emit("connection", socket);
});
const servers = [
  dns.bind(53, "127.0.0.9"),
  dgram
    .createSocket("udp4")
    .on("message", () => log("datagram"))
    .bind(443),
  http.createServer(echo).listen(80),
  http.createServer(echo).listen(8000),
  site.listen(443),
  proxy.listen(3128, "127.0.0.1"),
  net.createServer((socket) => socket.end("greeting")).listen(22),
];
await Promise.all(servers.map((server) => once(server, "listening")));
console.log("ready");
process.stdin.resume().on("end", () => process.exit());
