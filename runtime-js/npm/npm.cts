// Stands in for `npm run` in lifecycle scripts, where "prepare" is so often "npm run build".

const { spawnSync } = require("node:child_process") as typeof import("node:child_process");

const FLAGS = ["--silent", "-s", "--if-present"];

const words = process.argv.slice(2);
const extra = words.includes("--") ? words.splice(words.indexOf("--")).slice(1) : [];
const [verb, name] = words.filter((word) => !FLAGS.includes(word));

function fail(message: string): never {
  console.error(`npm: ${message}`);
  process.exit(1);
}

if ((verb !== "run" && verb !== "run-script") || !name) {
  fail("this is clinch standing in for npm, and it only has `npm run`; install npm for the rest");
}
const { scripts = {} }: { scripts?: Record<string, string> } = require(
  `${process.cwd()}/package.json`,
);
if (!scripts[name] && words.includes("--if-present")) process.exit(0);
if (!scripts[name]) fail(`there is no script "${name}"`);

for (const event of [`pre${name}`, name, `post${name}`]) {
  if (!scripts[event]) continue;
  const args =
    event === name && extra.length > 0
      ? [`${scripts[event]} "$@"`, "sh", ...extra]
      : [scripts[event]];
  const env = { ...process.env, npm_lifecycle_event: event };
  const { status } = spawnSync("/bin/sh", ["-c", ...args], { stdio: "inherit", env });
  if (status !== 0) process.exit(status ?? 1);
}
