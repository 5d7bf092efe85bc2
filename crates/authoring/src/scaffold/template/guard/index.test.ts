import { loadPlugin } from "clinch:test";
import assert from "node:assert/strict";
import { test } from "node:test";

// When a call is refused, the harness also tries the other forms of its input.

test("refuses a force-push, and no other push", async () => {
  const plugin = await loadPlugin();
  const forced = await plugin.passToolCall("run_commands", { commands: ["git push --force"] });
  assert.equal(forced.allowed, false);
  const split = { command: "git", args: ["push", "-f"] };
  const loose = await plugin.passToolCall("run_commands", split, { validate: false });
  assert.equal(loose.allowed, false);
  const plain = await plugin.passToolCall("run_commands", { commands: ["git push"] });
  assert.equal(plain.allowed, true);
});

test("keeps both editing tools from a lock file", async () => {
  const plugin = await loadPlugin();
  for (const [path, allowed] of [
    ["web/yarn.lock", false],
    ["web/index.ts", true],
  ] as const) {
    const edit = await plugin.passToolCall("editor", { path, new_text: "" });
    const input = `*** Begin Patch\n*** Delete File: ${path}\n*** End Patch`;
    const patch = await plugin.passToolCall("apply_patch", { input });
    assert.deepEqual([edit.allowed, patch.allowed], [allowed, allowed]);
  }
});
