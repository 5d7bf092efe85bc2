// The modules that are not files: Node's and Cline's.

import { core } from "ext:core/mod.js";
import { hostModule } from "../../cline/index.ts";
import { withReason } from "../failure.ts";

/** The parts of `node:module` that we use or replace; Node's typings leave them out. */
export interface ModuleClass {
  new (id: string): CommonJsModule;
  _extensions: Record<string, (module: CommonJsModule, path: string) => void>;
  _findPath(
    request: string,
    folders: string[] | null,
    isMain?: boolean,
    referrer?: string,
  ): string | false;
  _load(request: string, parent?: CommonJsModule | null, isMain?: boolean): unknown;
  _nodeModulePaths(folder: string): string[];
  _resolveFilename(
    request: string,
    parent?: CommonJsModule | null,
    isMain?: boolean,
    options?: { paths?: string[] },
  ): string;
  builtinModules: string[];
  createRequire(path: string): NodeJS.Require;
}

export interface CommonJsModule {
  exports: unknown;
  filename?: string | null;
  loaded?: boolean;
  paths?: string[];
}

/** Loads a `node:` module without the cost of setting up `require`. */
export function nodeModule<Exports>(specifier: string): Exports {
  return core.createLazyLoader<{ default: Exports }>(specifier)().default;
}

export function commonJs(): ModuleClass {
  // `node:module` takes `node:process` for granted.
  nodeModule("node:process");
  return nodeModule("node:module");
}

/** The modules `node:test` and `clinch:test` of a test file. A plugin's process has neither. */
export const testModules = new Map<string, object>();

/** Whether the specifier is one of the five built-in packages, or a path inside one. */
export function isHostModule(specifier: unknown): specifier is string {
  return (
    typeof specifier === "string" && /^@cline\/(agents|core|llms|sdk|shared)(\/|$)/.test(specifier)
  );
}

export function requireHostModule(specifier: string): object {
  const module = hostModule(specifier);
  if (module) return module;
  if (specifier === "test") throw notFound("clinch:test", "run the file with `clinch plugin test`");
  throw notFound(specifier, "the built-in package has no such subpath");
}

export function notFound(specifier: string, remedy: string, importer?: string): Error {
  const error = new Error(`Cannot find module '${specifier}': ${remedy}`);
  Object.assign(error, { code: "MODULE_NOT_FOUND" });
  return withReason(error, { type: "unresolvedImport", specifier, importer });
}
