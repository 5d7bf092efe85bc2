// The JavaScript side of clinch standing in for `node`; see `crates/worker/src/node`.

import { core } from "ext:core/mod.js";
import { op_clinch_resolve } from "ext:core/ops";
import { finishBoot } from "./boot.ts";
import { commonJs, notFound } from "./modules/builtins.ts";

interface Invocation {
  require: string[];
  import: string[];
  execArgv: string[];
}

const unnamedScript = () => `${process.cwd()}/[eval]`;

/** Applies the command line's options. `isInline` is for code that comes from no file. */
export async function prepareNode(invocation: Invocation, isInline: boolean): Promise<void> {
  finishBoot();
  process.execArgv.push(...invocation.execArgv);
  if (isInline) {
    process.argv.splice(1, 1);
    // `fork` leaves `_eval`, and the option before it, out of the child's arguments.
    const followsOption = (_: string, index: number, words: string[]): boolean =>
      /^(-e|-p|-pe|--eval|--print)$/.test(words[index - 1] ?? "");
    Object.assign(process, { _eval: invocation.execArgv.findLast(followsOption) });
  }
  for (const specifier of invocation.require) commonJs().createRequire(unnamedScript())(specifier);
  for (const specifier of invocation.import) {
    const resolved = op_clinch_resolve(specifier, unnamedScript());
    if (!resolved) throw notFound(specifier, "check the argument of --import");
    await import(resolved.url);
  }
}

/** Runs code as `node -e` does: as a script, with `require` and the built-in modules as globals. */
export function evalScript(code: string, url: string, print: boolean): void {
  const Module = commonJs();
  const require = Module.createRequire(unnamedScript());
  const module = new Module("[eval]");
  const { exports } = module;
  Object.assign(globalThis, { require, module, exports, __filename: "[eval]", __dirname: "." });
  for (const name of Module.builtinModules) {
    if (name in globalThis || !/^[a-z]\w*$/.test(name)) continue;
    Object.defineProperty(globalThis, name, {
      configurable: true,
      get: () => require(name),
      set: (value) => Object.defineProperty(globalThis, name, { value, writable: true }),
    });
  }
  const [value, error] = core.evalContext(code, url);
  if (error) throw error.thrown;
  if (print) console.log(value);
}
