// Times clinch and the published Cline SDK from process start to a tool's first result.
// Run by `make bench`; common.mjs has the options.

import { deepStrictEqual } from "node:assert";
import { join } from "node:path";
import { binary, compare, newFolder, overhead, printHeading, root, time } from "./common.mjs";

const workspace = join(root, "fixtures/projects/shop");
const small = {
  plugin: join(root, "benches/word-count.ts"),
  tool: "count_words",
  input: { text: "to be or not to be" },
};
const cases = [
  { label: "small plugin, warm caches", ...small, target: 40 },
  { label: "small plugin, empty caches", ...small, cold: true },
  {
    label: "goto_definition, warm caches",
    plugin: join(root, "fixtures/plugins/goto-definition"),
    tool: "goto_definition",
    input: { file: "src/checkout.ts", line: 5, column: 10 },
  },
];

async function runBoth({ plugin, tool, input }, home) {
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

const place = { cwd: workspace, home: newFolder() };
const call = ["call", small.tool, JSON.stringify(small.input), "--plugin", small.plugin];
await overhead({ label: "Confinement", limitMs: 3 }, async () => [
  (await time(binary, call, place)).toOutput,
  (await time(binary, [...call, "--allow-all"], place)).toOutput,
]);
