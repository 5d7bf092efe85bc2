import { loadPlugin } from "clinch:test";
import assert from "node:assert/strict";
import { test } from "node:test";

test("counts words", async () => {
  const plugin = await loadPlugin();
  const result = await plugin.callTool("count_words", { text: "to be or not to be" });
  assert.deepEqual(result, { words: 6 });
});

test("refuses a force-push, and no other push", async () => {
  const plugin = await loadPlugin();
  const forced = await plugin.passToolCall("run_commands", { commands: ["git push --force"] });
  assert.equal(forced.allowed, false);
  const plain = await plugin.passToolCall("run_commands", { commands: ["git push"] });
  assert.equal(plain.allowed, true);
});
