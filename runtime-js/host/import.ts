// Imports a plugin's entry, and finds the plugin among its exports.

import { op_clinch_resolve } from "ext:core/ops";
import { setLibraryLoader } from "../cline/index.ts";
import type { Environment } from "./context.ts";
import { commonJs, notFound } from "./modules/builtins.ts";
import type { Namespace } from "./modules/interop.ts";
import { type Loaded, load } from "./modules/lenient.ts";
import { emitEvent } from "./wire.ts";

export interface LoadParams {
  entry: string;
  environment: Environment;
}

export function importPlugin({ entry, environment }: LoadParams): Promise<Loaded> {
  const { cwd, workspaceInfo } = environment;
  Object.assign(globalThis, {
    __clinePluginHost: { emitEvent },
    __clineSessionEnv: { cwd, workspaceInfo },
  });
  return importEntry(entry);
}

export async function importEntry(entry: string): Promise<Loaded> {
  setLibraryLoader((specifier) => librariesOf(entry, specifier));
  // The resolver takes an encoded comma for an encoded backslash, and refuses it.
  const name = encodeURIComponent(entry.split("/").pop() ?? "").replaceAll("%2C", ",");
  const resolved = op_clinch_resolve(`./${name}`, entry);
  if (!resolved) throw notFound(entry, "the file is gone");
  return load(resolved);
}

export function selectExport(namespace: Namespace): unknown {
  const chosen = namespace.default ?? namespace.plugin;
  // In CommonJS the default is all of `module.exports`, so `exports.plugin` lies inside it.
  const exports = chosen as Namespace | undefined;
  if (exports?.manifest === undefined && exports?.plugin === namespace.plugin && exports?.plugin) {
    return exports.plugin;
  }
  if (chosen !== undefined && chosen !== null) return chosen;
  const names = Object.keys(namespace).filter((name) => name !== "default");
  const found = names.length > 0 ? `it exports only ${names.join(", ")}` : "it exports nothing";
  throw new Error(`${found}; export the plugin as the default, or under the name \`plugin\``);
}

function librariesOf(entry: string, specifier: string): unknown[] {
  const require = commonJs().createRequire(entry);
  // A dual package has a copy for each of `import` and `require`, with state of its own.
  const attempts = [
    () => require(op_clinch_resolve(specifier, entry)?.path ?? specifier),
    () => require(specifier),
  ];
  return attempts.flatMap((attempt) => {
    try {
      return [attempt()];
    } catch {
      return [];
    }
  });
}
