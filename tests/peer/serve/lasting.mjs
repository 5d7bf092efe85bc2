// Reloading what has changed, and stopping what is idle.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { clinch, connect, eventually, kitchen, read, write } from "./support.mjs";

const plugin = (name, tool, result, head = "") => `${head}
export default { name: "${name}", manifest: { capabilities: ["tools"] }, setup(api, { onDispose }) {
  api.registerTool({ name: "${tool}", execute: async (_, { emitUpdate }) => ${result} });
  onDispose(() => require("node:fs").appendFileSync("disposed.txt", "${tool} "));
} };`;
const plugins = `${process.env.HOME}/.cline/plugins`;

{
  const { call, text, names, notices, log, close } = await connect("stdio", ["--watch"]);
  /** Makes a change, and waits to be told of the list that it leads to. */
  async function change(make, expected) {
    notices.length = 0;
    make();
    const isAnnounced = () => notices.some(({ method }) => method.includes("tools/list_changed"));
    await eventually(async () => isAnnounced() && (await names()).join() === expected);
  }

  // The folder itself does not exist yet.
  await change(() => write(`${plugins}/a.ts`, plugin("a", "steady", "process.pid")), "steady");
  const pid = await text("steady");

  const imports = 'import { word } from "../lib/word.ts";';
  write(`${plugins}/../lib/word.ts`, 'export const word = "one";');
  await change(() => write(`${plugins}/b.ts`, plugin("b", "say", "word", imports)), "steady,say");
  await change(
    () => write(`${plugins}/../lib/word.ts`, 'export const word = "two";'),
    "steady,say",
  );
  await eventually(async () => (await text("say")) === "two");

  await change(() => write(`${plugins}/b.ts`, "export default {"), "steady");
  await eventually(() => /warning: plugin .*b\.ts, load/.test(log()));

  // A call that is running ends in the version that it began in.
  const held = `{ emitUpdate("begun");
    while (!require("node:fs").existsSync("go")) await new Promise((go) => setTimeout(go, 20));
    return "old"; }`;
  await change(() => write(`${plugins}/b.ts`, plugin("b", "held", held)), "steady,held");
  const begun = Promise.withResolvers();
  const running = call("held", {}, { onprogress: begun.resolve });
  await begun.promise;
  await change(() => write(`${plugins}/b.ts`, plugin("b", "fresh", '"new"')), "steady,fresh");
  assert(!read("disposed.txt").includes("held"));
  write("go", "");
  assert.equal((await running).content[0].text, "old");
  await eventually(() => read("disposed.txt").includes("held"));

  // A guard that is caught half saved does not read like one.
  const guard = `export default { name: "g", manifest: { capabilities: ["hooks"] }, hooks: { beforeTool() {} } };`;
  await change(() => write(`${plugins}/g.ts`, guard), "steady,fresh");
  await eventually(() => log().includes("Loaded g"));
  write(`${plugins}/g.ts`, "");
  await eventually(async () => /may guard it did not load/.test(await text("steady")));
  rmSync(`${plugins}/g.ts`);
  await eventually(async () => (await text("steady")) === pid);

  await change(() => execFileSync(clinch, ["tool", "disable", "fresh"]), "steady");
  write("source/c.ts", plugin("c", "installed", "1"));
  const install = () => execFileSync(clinch, ["plugin", "install", "./source/c.ts"]);
  await change(install, "installed,steady");

  // One that died while it loaded gets another try at the next change, though not to itself.
  const dying = 'if (!require("node:fs").existsSync("calm")) process.exit(3);';
  write(`${plugins}/d.ts`, plugin("d", "revived", "1", dying));
  await eventually(() => /d\.ts, load.*status 3/.test(log()));
  write("calm", "");
  await change(() => rmSync(`${plugins}/b.ts`), "installed,steady,revived");
  assert.equal(await text("steady"), pid);
  await close();
  rmSync(plugins, { recursive: true });
}

{
  const { text, close } = await connect("stdio", [...kitchen, "--idle-timeout", "0.2"]);
  // More often than a plugin may crash.
  for (let round = 0; round < 5; round++) {
    const pid = await text("pid");
    await eventually(() => !existsSync(`/proc/${pid}`));
  }
  assert.match(read("journal.txt"), /^(disposed\n){5,}$/);
  await close();
}

{
  // What comes back after a stop must still be what was trusted.
  write(".cline/plugins/p.ts", plugin("p", "mine", "process.pid"));
  execFileSync(clinch, ["plugin", "trust"]);
  const { text, close } = await connect("stdio", ["--idle-timeout", "0.2"]);
  const pid = await text("mine");
  write(".cline/plugins/p.ts", plugin("p", "mine", '"changed"'));
  await eventually(() => !existsSync(`/proc/${pid}`));
  assert.match(await text("mine"), /it has changed since you trusted it/);
  await close();
}

{
  // Nor may a change hide behind a manifest that no longer lists the file.
  rmSync(".cline/plugins/p.ts");
  const manifest = (path) => JSON.stringify({ cline: { plugins: [{ paths: [path] }] } });
  write(".cline/plugins/q/package.json", manifest("./a.ts"));
  write(".cline/plugins/q/a.ts", plugin("q", "mine", "process.pid"));
  execFileSync(clinch, ["plugin", "trust"]);
  const { text, close } = await connect("stdio", ["--idle-timeout", "0.2"]);
  const pid = await text("mine");
  write(".cline/plugins/q/package.json", manifest("./b.ts"));
  write(".cline/plugins/q/a.ts", plugin("q", "mine", '"changed"'));
  await eventually(() => !existsSync(`/proc/${pid}`));
  assert.match(await text("mine"), /it has changed since you trusted it/);
  await close();
}
