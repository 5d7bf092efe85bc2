// Times clinch and the published Cline SDK from process start to a tool's first result.
// Run by `make bench`; common.mjs has the options.

import { deepStrictEqual, notEqual } from "node:assert";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  binary,
  compare,
  median,
  miss,
  newFolder,
  overhead,
  printHeading,
  printRow,
  repeat,
  root,
  time,
} from "./common.mjs";
import { definition } from "./definition.mjs";

/** A copy that needs no `@cline/core` at run time, which spares the SDK loading it a second time. */
function withTypesOnly(file) {
  const [source, copy] = [readFileSync(file, "utf8"), join(newFolder(), "plugin.ts")];
  const text = source.replace(/^import .* "@cline\/core";$/m, "const createTool = (it) => it;");
  notEqual(text, source);
  writeFileSync(copy, text);
  return copy;
}

const small = {
  workspace: join(root, "fixtures/projects/shop"),
  plugin: join(root, "benches/word-count.ts"),
  tool: "count_words",
  input: { text: "to be or not to be" },
};
const cases = [
  { label: "small plugin, warm caches", ...small, target: 75 },
  { label: "small plugin, empty caches", ...small, cold: true, target: 30 },
  { label: "warm caches, types only", ...small, plugin: withTypesOnly(small.plugin), target: 75 },
  {
    label: "with four node: modules",
    ...small,
    plugin: join(root, "benches/node-modules.ts"),
    tool: "list_folder",
    input: {},
  },
  { label: "goto_definition in rxjs 7", ...definition },
  {
    label: "the same, types only",
    ...definition,
    plugin: withTypesOnly(join(definition.plugin, "index.ts")),
  },
];

async function runBoth({ workspace, plugin, tool, input }, home) {
  const job = { plugins: [plugin], workspace, calls: [{ tool, input }] };
  const driver = join(root, "tests/peer/driver.mjs");
  const place = { cwd: workspace, home };
  const clinch = await time(
    binary,
    ["call", tool, JSON.stringify(input), "--plugin", plugin],
    place,
  );
  const cline = await time(process.execPath, [driver, JSON.stringify([job])], place);
  deepStrictEqual(JSON.parse(cline.stdout).results, [{ output: JSON.parse(clinch.stdout) }]);
  // The clock stops at the first output, so that neither host is charged for shutting down.
  return { clinch: clinch.toOutput, cline: cline.toOutput };
}

printHeading("Process start to first result", "Cline SDK");
for (const scenario of cases) {
  const home = newFolder();
  await compare(scenario, () => runBoth(scenario, scenario.cold ? newFolder() : home));
}

const place = { cwd: small.workspace, home: newFolder() };
const call = ["call", small.tool, JSON.stringify(small.input), "--plugin", small.plugin];
await overhead({ label: "Confinement", limitMs: 3 }, async () => [
  (await time(binary, call, place)).toOutput,
  (await time(binary, [...call, "--allow-all"], place)).toOutput,
]);

/** The one binary that npm has installed for this system. */
function runtime(scope, path) {
  const folder = join(root, "benches/node_modules", scope);
  return join(folder, readdirSync(folder)[0], path);
}

const script = join(newFolder(), "floor.ts");
writeFileSync(script, "const one: number = 1;\nconsole.log(one);\n");
const floors = {
  clinch: [binary, call],
  Deno: [runtime("@deno", "deno"), ["run", "--no-config", script]],
  Bun: [runtime("@oven", "bin/bun"), [script]],
};
const quiet = { ...place, env: { DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1" } };
const runs = await repeat(async () => {
  const times = {};
  for (const [name, command] of Object.entries(floors)) {
    times[name] = (await time(...command, quiet)).toOutput;
  }
  return times;
});
console.log("\nThe small plugin, beside runtimes that print one number");
const floorOf = (name) => median(runs.map((run) => run[name]));
for (const name of Object.keys(floors)) {
  printRow(name, `${floorOf(name).toFixed(1)} ms`);
  if (floorOf(name) < floorOf("clinch")) miss(`the target is to be ahead of ${name}`);
}
