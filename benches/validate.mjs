// Times `clinch plugin validate` on a collection, and the Cline SDK loading the same plugins one by
// one, each in a process of its own. Run by `make bench`; common.mjs has the options.
//
// The SDK takes 10 to 20 minutes, and is timed once. CLINCH_BENCH_SAMPLE times it on only that
// many of the plugins, and scales the sum.

import { deepStrictEqual } from "node:assert";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binary, compare, newFolder, printHeading, root, time } from "./common.mjs";

const COUNT = 200;
const sample = Math.min(Number(process.env.CLINCH_BENCH_SAMPLE || COUNT), COUNT);

const collection = newFolder();
const source = readFileSync(join(root, "benches/word-count.ts"), "utf8");

/** Every other one is a package, which has to be packed and staged. */
function writePlugin(index) {
  const name = `plugin-${String(index).padStart(3, "0")}`;
  const path = join(collection, name);
  const code = source.replace("word-count", name).replace("count_words", `count_${index}`);
  if (index % 2 === 0) {
    writeFileSync(`${path}.ts`, code);
    return `${path}.ts`;
  }
  const host = /@cline\/\w+/.exec(source)[0];
  const manifest = {
    name,
    files: ["index.ts"],
    cline: { plugins: [{ paths: ["./index.ts"] }] },
    peerDependencies: { [host]: "*" },
    peerDependenciesMeta: { [host]: { optional: true } },
  };
  mkdirSync(path);
  writeFileSync(join(path, "index.ts"), code);
  writeFileSync(join(path, "package.json"), JSON.stringify(manifest));
  return path;
}

const plugins = Array.from({ length: COUNT }, (_, index) => writePlugin(index));
const place = { cwd: collection, home: newFolder() };

async function loadInCline(plugin) {
  const job = { plugins: [plugin], workspace: collection, inspect: true };
  const args = [join(root, "tests/peer/driver.mjs"), JSON.stringify([job])];
  const { toOutput, stdout } = await time(process.execPath, args, place);
  deepStrictEqual(JSON.parse(stdout).plugins[0].tools.length, 1);
  return toOutput;
}

printHeading(`Checking ${COUNT} plugins (the SDK once, on ${sample})`, "Cline SDK");
// Not counted: it fills the SDK's caches.
await loadInCline(plugins[0]);
let cline = 0;
for (const plugin of plugins.slice(0, sample))
  cline += (await loadInCline(plugin)) * (COUNT / sample);

await compare({ label: "validate", target: 20 }, async () => {
  const args = ["plugin", "validate", "--strict", "--format", "json"];
  const { toEnd, stdout } = await time(binary, args, place);
  deepStrictEqual(JSON.parse(stdout).results.filter((result) => result.loadsInCline).length, COUNT);
  return { clinch: toEnd, cline };
});
