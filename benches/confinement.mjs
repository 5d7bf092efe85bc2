// Times what confinement costs: the same work with the default permissions and with `--allow-all`.
// Run by `make bench`; common.mjs has the options.

import { equal } from "node:assert";
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binary, median, miss, newFolder, printRow, repeat, root, time } from "./common.mjs";
import { definition } from "./definition.mjs";

/** A repository of 20,000 files of 2 KiB, in 400 folders. */
function largeTree() {
  const top = newFolder();
  for (let file = 0; file < 20_000; file++) {
    const folder = join(top, `part${file % 20}`, `module${file % 400}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${file}.ts`), `export const value = ${file};\n`.repeat(75));
  }
  // git reads again any file that is as new as its index.
  const commit =
    "git -c user.name=bench -c user.email=bench@example.test -c gc.auto=0 commit -qm all";
  execFileSync("sh", ["-c", `git init -q && sleep 1 && git add . && ${commit}`], { cwd: top });
  return top;
}

const child = {
  workspace: largeTree(),
  plugin: join(root, "benches/time-command.ts"),
  tool: "time_command",
  target: 1.5,
};
const cases = [
  { ...definition, label: "goto_definition in rxjs 7", target: 1.05 },
  { ...child, label: "git status, 20,000 files", input: { command: "git status --short" } },
  {
    ...child,
    label: "grep -r, 20,000 files",
    input: { command: "grep -r --exclude-dir=.git -c 4242 ." },
  },
];

console.log("The cost of confinement\n");
printRow("", "confined", "unconfined", "ratio");
for (const { label, workspace, plugin, tool, input, target } of cases) {
  const place = { cwd: workspace, home: newFolder() };
  const call = async (...flags) => {
    const args = ["call", tool, JSON.stringify(input), "--plugin", plugin, ...flags];
    const { stdout, toEnd } = await time(binary, args, place);
    const { milliseconds = toEnd, ...result } = JSON.parse(stdout);
    return { milliseconds, result: JSON.stringify(result) };
  };
  const runs = await repeat(async () => {
    const both = [await call(), await call("--allow-all")];
    equal(both[0].result, both[1].result);
    return both;
  });
  const times = [0, 1].map((index) => median(runs.map((run) => run[index].milliseconds)));
  const ratio = times[0] / times[1];
  printRow(label, ...times.map((it) => `${it.toFixed(1)} ms`), `${ratio.toFixed(2)}x`);
  if (ratio > target) miss(`${label}: the target is ${target}x`);
}
