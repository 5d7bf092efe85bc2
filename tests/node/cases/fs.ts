import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { newFolder, script } from "./support.ts";

export function watchingAMissingFileThrows() {
  assert.throws(() => fs.watch(join(newFolder(), "missing")), { code: "ENOENT", syscall: "watch" });
}

export function aWatcherThatIsNotPersistentLetsItsProcessEnd() {
  const path = script("require('fs').watch(__dirname, { persistent: false })");
  assert.equal(spawnSync(process.execPath, [path]).status, 0);
}

export async function aRecursiveWatchOfAFileNamesIt() {
  const path = script("");
  const changed = once(fs.watch(path, { recursive: true }), "change");
  const writing = setInterval(() => fs.appendFileSync(path, "a"), 10);
  assert.equal((await changed)[1], "script.cjs");
  clearInterval(writing);
}
