// Times `clinch plugin install` and `cline plugin install` on a plugin with about 100 real
// dependencies. Run by `make bench`; common.mjs has the options. Only the first run needs a network.
//
// What keeps it fair:
// - Both get the same folder, registry, environment and arguments, and are timed until they exit.
// - Neither sees the lock file, which Cline would ignore: both resolve every range.
// - Both do the whole job. After every run the tree must hold exactly the pinned packages, and the
//   plugin, which imports its dependencies, must have been loaded.
// - No package has an install script, which Cline would run and clinch would skip.
// - Cline and npm are spared their update checks and telemetry, which would go to the network.
// - Each host has a home of its own, on one file system, and they take turns at going first.
//
// Loopback has no latency, so this measures the installers' own work. Over a real network both
// would also wait for downloads, and the ratio with empty caches would be smaller.

import { deepStrictEqual, ok } from "node:assert";
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { binary, compare, newFolder, printHeading, remove, root, time } from "./common.mjs";
import { readPins, startRegistry } from "./registry.mjs";

const programs = { clinch: binary, cline: join(root, "tests/peer/node_modules/.bin/cline") };
const cases = [
  { label: "empty caches", cold: true, target: 3 },
  { label: "warm caches, empty store", target: 15 },
];

// Cline needs Node and npm, and so does the first download.
process.env.PATH = dirname(process.execPath) + delimiter + process.env.PATH;

const source = join(root, "benches/install-plugin");
const plugin = join(newFolder(), "site-tools");
for (const file of ["package.json", "index.ts"]) cpSync(join(source, file), join(plugin, file));

const pins = readPins(join(source, "package-lock.json"));
const expected = new Set(pins.map(({ name, version }) => `${name}@${version}`));
const env = {
  NPM_CONFIG_REGISTRY: await startRegistry(pins),
  NPM_CONFIG_UPDATE_NOTIFIER: "false",
  CLINE_NO_AUTO_UPDATE: "1",
  CLINE_TELEMETRY_DISABLED: "1",
};

function* packageFolders(parent) {
  for (const name of existsSync(parent) ? readdirSync(parent) : []) {
    if (name.startsWith("@")) yield* packageFolders(join(parent, name));
    else if (!name.startsWith(".")) yield join(parent, name);
  }
}

/** `name@version` of every package below `folder`, wherever the installer chose to nest it. */
function* installedPackages(folder) {
  for (const child of packageFolders(join(folder, "node_modules"))) {
    const { name, version } = JSON.parse(readFileSync(join(child, "package.json")));
    yield `${name}@${version}`;
    yield* installedPackages(child);
  }
}

async function install(host, home) {
  const args = ["plugin", "install", plugin, "--json"];
  const { toEnd, stdout } = await time(programs[host], args, { cwd: home, home, env });

  const found = new Set(installedPackages(join(JSON.parse(stdout).installPath, "package")));
  deepStrictEqual(
    { host, missing: [...expected.difference(found)], extra: [...found.difference(expected)] },
    { host, missing: [], extra: [] },
  );
  // clinch loads it with a scratch home, and records the name that it exports.
  const marker = join(home, "plugin-was-loaded");
  const record = () =>
    JSON.parse(readFileSync(join(JSON.parse(stdout).installPath, ".clinch.json")));
  const wasLoaded = host === "clinch" ? record().exportedNames.length === 1 : existsSync(marker);
  ok(wasLoaded, `${host} did not load the plugin`);

  remove(marker);
  remove(join(home, ".cline/plugins"));
  return toEnd;
}

printHeading(`Installing a plugin with ${pins.length} dependencies`, "Cline CLI");
for (const scenario of cases) {
  const homes = { clinch: newFolder(), cline: newFolder() };
  const order = Object.keys(programs);
  await compare(scenario, async () => {
    const times = {};
    for (const host of order) {
      times[host] = await install(host, scenario.cold ? newFolder() : homes[host]);
    }
    order.reverse();
    return times;
  });
}
