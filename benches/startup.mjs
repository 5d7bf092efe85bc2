// Times clinch and the published Cline SDK on one call of a tool, from process start to exit.
// Run by `make bench`; common.mjs has the options.

import { deepStrictEqual, notEqual } from "node:assert";
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  binary,
  compare,
  median,
  newFolder,
  overhead,
  printHeading,
  printRow,
  realPlugin,
  repeat,
  root,
  time,
} from "./common.mjs";
import { definition, realDefinition } from "./definition.mjs";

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
const [weather, lsp] = [realPlugin("weather-metrics.ts"), realDefinition()];
const cases = [
  weather && {
    label: "weather-metrics.ts",
    ...small,
    plugin: weather,
    tool: "get_weather",
    input: { city: "Paris" },
    target: 110,
  },
  { label: "small plugin", ...small, target: 75 },
  { label: "the same, empty caches", ...small, cold: true, target: 30 },
  { label: "the same, with no imports", ...small, plugin: withTypesOnly(small.plugin), target: 80 },
  {
    label: "with four node: modules",
    ...small,
    plugin: join(root, "benches/node-modules.ts"),
    tool: "list_folder",
    input: {},
    target: 65,
  },
  { label: "goto_definition in rxjs 7", ...definition, target: 3.5 },
  lsp && { label: "typescript-lsp-plugin", ...lsp, target: 3.5 },
].filter(Boolean);

const callArguments = ({ plugin, tool, input }) => [
  ...["call", tool, JSON.stringify(input)],
  ...["--plugin", plugin],
];

/** A plugin under Cline shares the driver's standard output. */
const lastLine = (text) => JSON.parse(text.trimEnd().split("\n").at(-1));

async function runBoth(scenario, home) {
  const { workspace, plugin, tool, input } = scenario;
  const job = { plugins: [plugin], workspace, calls: [{ tool, input }] };
  const driver = join(root, "tests/peer/driver.mjs");
  const place = { cwd: workspace, home };
  const clinch = await time(binary, callArguments(scenario), place);
  const cline = await time(process.execPath, [driver, JSON.stringify([job])], place);
  deepStrictEqual(lastLine(cline.stdout).results, [{ output: JSON.parse(clinch.stdout) }]);
  return { clinch: clinch.toEnd, cline: cline.toEnd };
}

printHeading("One call, from start to exit", "Cline SDK");
for (const scenario of cases) {
  const home = newFolder();
  await compare(scenario, () => runBoth(scenario, scenario.cold ? newFolder() : home));
}

const place = { cwd: small.workspace, home: newFolder() };
const call = callArguments(small);
await overhead({ label: "Confinement", limitMs: 3 }, async () => [
  (await time(binary, call, place)).toEnd,
  (await time(binary, [...call, "--allow-all"], place)).toEnd,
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
    times[name] = (await time(...command, quiet)).toEnd;
  }
  return times;
});
console.log("\nThe small plugin, beside runtimes that print one number");
for (const name of Object.keys(floors)) {
  printRow(name, `${median(runs.map((run) => run[name])).toFixed(1)} ms`);
}

/** A script that calls a copy of the plugin, with the least that stands in for a host. */
function withNoHost({ plugin, input }) {
  const folder = newFolder();
  cpSync(join(plugin, "src"), join(folder, "src"), { recursive: true });
  for (const name of ["core", "sdk"]) {
    const host = join(folder, "node_modules/@cline", name);
    mkdirSync(host, { recursive: true });
    writeFileSync(join(host, "index.js"), "export const createTool = (tool) => tool;");
  }
  const main = `import plugin from "./src/index.ts";
    let tool;
    await plugin.setup({ registerTool: (it) => { tool = it; } }, {});
    console.log(JSON.stringify(await tool.execute(${JSON.stringify(input)}, {})));`;
  writeFileSync(join(folder, "main.ts"), main);
  return join(folder, "main.ts");
}

if (lsp) {
  const [main, project] = [withNoHost(lsp), { ...quiet, cwd: lsp.workspace }];
  console.log();
  printHeading("The plugin with no host", "Bun");
  await compare({ label: "typescript-lsp-plugin", target: 1.5 }, async () => {
    const clinch = await time(binary, callArguments(lsp), project);
    const bun = await time(floors.Bun[0], [main], project);
    deepStrictEqual(JSON.parse(clinch.stdout), JSON.parse(bun.stdout));
    return { clinch: clinch.toEnd, cline: bun.toEnd };
  });
}
