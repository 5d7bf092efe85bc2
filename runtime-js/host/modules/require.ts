// Teaches Node's `require` about TypeScript, the plugin's own ES modules and `@cline/*`.

import {
  op_clinch_compile_commonjs,
  op_clinch_is_lenient,
  op_clinch_require_path,
  op_clinch_resolve,
} from "ext:core/ops";
import { withReason } from "../failure.ts";
import { isHostModule, type ModuleClass, requireHostModule, testModules } from "./builtins.ts";
import { isBunModule, requireBunModule } from "./bun.ts";
import { requireCompiled } from "./lenient.ts";

/** `node:module` calls this when it is first loaded. */
export function extendRequire(Module: ModuleClass): void {
  const {
    _extensions: handlers,
    _findPath: findPath,
    _load: load,
    _resolveFilename: resolveFilename,
  } = Module;

  // The handler for ".js" also gets every extension that has none, such as ".ts".
  for (const extension of [".js", ".mjs", ".cjs"]) {
    const handler = handlers[extension];
    handlers[extension] = (module, path) => {
      if (!requireCompiled(module, path)) handler?.(module, path);
    };
  }

  Module._load = (request, parent, isMain) => {
    if (isHostModule(request)) return requireHostModule(request);
    if (isBunModule(request)) return requireBunModule(request);
    return testModules.get(request) ?? load(request, parent, isMain);
  };

  // A plugin's own files are found by the resolver that trust goes by, and not by Deno's.
  Module._findPath = (request, folders, isMain, referrer) => {
    const isOwnPath =
      /^(\.\.?$|\.{0,2}\/)/.test(request) && referrer && op_clinch_is_lenient(referrer);
    if (!isOwnPath) return findPath(request, folders, isMain, referrer);
    for (const folder of folders?.length ? folders : ["/"]) {
      const found = op_clinch_require_path(request, folder);
      if (found) return found;
    }
    return false;
  };

  Module._resolveFilename = (request, parent, isMain, options) => {
    if (isHostModule(request)) return request;
    try {
      return resolveFilename(request, parent, isMain, options);
    } catch (error) {
      const referrer = options?.paths ? undefined : parent?.filename;
      const found = referrer && op_clinch_is_lenient(referrer) && resolveQuietly(request, referrer);
      if (found) return found;
      const importer = parent?.filename;
      throw withReason(error, { type: "unresolvedImport", specifier: String(request), importer });
    }
  };
}

/**
 * `node:module` calls this in place of `core.compileFunction`, and gets the same kind of result.
 */
export function compileCommonJs(
  source: string,
  url: string,
): [unknown, { thrown: unknown } | null] {
  const compiled = op_clinch_compile_commonjs(source, url);
  return typeof compiled === "function" ? [compiled, null] : [null, { thrown: compiled }];
}

/** Hides its own failure, so that `require` reports the error of its first attempt. */
function resolveQuietly(request: string, referrer: string): string | null | undefined {
  try {
    return op_clinch_resolve(request, referrer)?.path;
  } catch {
    return undefined;
  }
}
