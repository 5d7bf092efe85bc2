import { loadPlugin } from "clinch:test";
import assert from "node:assert/strict";
import { test } from "node:test";

test("counts words", async () => {
  const plugin = await loadPlugin();
  const result = await plugin.callTool("count_words", { text: "to be or not to be" });
  assert.deepEqual(result, { words: 6 });
});

test("tells the model what is wrong with its input", async () => {
  const plugin = await loadPlugin();
  const call = plugin.callTool("count_words", { text: 7 }, { validate: false });
  await assert.rejects(call, /as a string/);
});
