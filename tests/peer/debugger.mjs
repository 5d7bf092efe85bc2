// A debugger, as far as the tests need one. It attaches to the URL that it is given, and at each
// pause prints the original source line, by way of the source map, and the value of `local`.

import { once } from "node:events";
import { SourceMap } from "node:module";

const socket = new WebSocket(process.argv[2]);
const [answers, maps] = [[], new Map()];

const send = (method, params) =>
  new Promise((resolve) =>
    socket.send(JSON.stringify({ id: answers.push(resolve), method, params })),
  );

async function onPause({ callFrames: [{ location, callFrameId, url }] }) {
  const map = maps.get(location.scriptId);
  const entry = map?.findEntry(location.lineNumber, location.columnNumber);
  const line = map?.payload.sourcesContent[0].split("\n")[entry.originalLine].trim();
  const { result } = await send("Debugger.evaluateOnCallFrame", {
    callFrameId,
    expression: "local",
  });
  console.log(JSON.stringify({ file: entry?.originalSource ?? url, line, local: result.value }));
  await send("Debugger.resume");
}

socket.onmessage = ({ data }) => {
  const { id, result, method, params } = JSON.parse(data);
  if (id) answers[id - 1](result);
  if (method === "Debugger.paused") onPause(params);
  if (method === "Debugger.scriptParsed" && params.sourceMapURL?.startsWith("data:")) {
    maps.set(params.scriptId, new SourceMap(JSON.parse(atob(params.sourceMapURL.split(",")[1]))));
  }
};
await once(socket, "open");
await send("Runtime.enable");
await send("Debugger.enable");
await send("Runtime.runIfWaitingForDebugger");
