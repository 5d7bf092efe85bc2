// For scale.mjs: times a history of MESSAGES through the `beforeModel` hook of echo.ts.

import { loadPlugin } from "clinch:test";
import { deepEqual } from "node:assert/strict";
import { test } from "node:test";

const ROUNDS = 5;

test("a history, there and back", async () => {
  const session = await loadPlugin();
  const messages = Array.from({ length: Number(process.env.MESSAGES) }, (_, index) => ({
    id: `msg_${index}`,
    role: "user",
    content: [{ type: "text", text: "word ".repeat(40) }],
    createdAt: 0,
  }));
  const send = () => session.runHook("beforeModel", { request: { messages } });
  deepEqual(await send(), { messages });

  const times = [];
  while (times.length < ROUNDS) {
    const start = performance.now();
    await send();
    times.push(performance.now() - start);
  }
  console.log(`times ${JSON.stringify(times)}`);
  // The benchmark reads the memory of the processes, and then interrupts them.
  await new Promise(() => {});
});
