// The object through which compiled code imports and exports: `__clinch` in `crates/worker/src/compile`.

import { op_clinch_resolve, type Resolved } from "ext:core/ops";
import { withReason } from "../failure.ts";
import { notFound } from "./builtins.ts";
import { isBunModule, refuseBunFormat, requireBunModule } from "./bun.ts";
import type { Namespace } from "./interop.ts";

export interface ImportAttributes {
  type?: string;
}

/** A module that compiled code has asked for. */
export interface Request extends Resolved {
  attributes?: ImportAttributes;
}

export class ModuleContext {
  readonly #url: string;
  readonly #path: string;
  readonly #exports: Namespace;
  readonly #load: (request: Request) => Promise<{ namespace: Namespace }>;
  #meta?: object;

  constructor(
    { url, path }: { url: string; path: string },
    exports: Namespace,
    load: (request: Request) => Promise<{ namespace: Namespace }>,
  ) {
    this.#url = url;
    this.#path = path;
    this.#exports = exports;
    this.#load = load;
  }

  get meta(): object {
    this.#meta ??= {
      url: this.#url,
      filename: this.#path,
      dirname: dirname(this.#path),
      // Bun's names for the same.
      path: this.#path,
      dir: dirname(this.#path),
      file: this.#path.slice(this.#path.lastIndexOf("/") + 1),
      main: false,
      get env() {
        return process.env;
      },
      // As in Node, a path need not exist: this is how a module finds its data files.
      resolve: (specifier: string) =>
        isPath(specifier)
          ? (op_clinch_resolve(specifier, this.#path)?.url ?? new URL(specifier, this.#url).href)
          : this.resolve(specifier).url,
    };
    return this.#meta;
  }

  resolve(specifier: string, attributes?: ImportAttributes): Request {
    // These refusals are made here, so that their stacks lead to the import.
    if (isBunModule(specifier)) {
      requireBunModule(specifier);
      return { url: specifier, path: null, esm: false };
    }
    const resolved = resolveImport(specifier, this.#path);
    if (resolved?.path && attributes?.type !== "text") refuseBunFormat(resolved.path);
    if (resolved) return { ...resolved, attributes };
    const remedy = isPath(specifier)
      ? `there is no such file, looking from ${dirname(this.#path)}`
      : `list it in the package's dependencies, and install it in a node_modules folder at or above ${dirname(this.#path)}`;
    throw notFound(specifier, remedy, this.#path);
  }

  async import(specifier: unknown, options?: { with?: ImportAttributes }): Promise<Namespace> {
    return (await this.#load(this.resolve(String(specifier), options?.with))).namespace;
  }

  export(getters: Record<string, () => unknown>): void {
    for (const [name, get] of Object.entries(getters)) this.#define(name, get);
  }

  exportAll(namespace: Namespace): void {
    for (const name of Object.keys(namespace)) {
      if (name === "default" || Object.hasOwn(this.#exports, name)) continue;
      this.#define(name, () => namespace[name]);
    }
  }

  #define(name: string, read: () => unknown): void {
    const get = () => {
      try {
        return read();
      } catch {
        // In a cycle an export can be read before it is set. Under jiti that gives `undefined`.
        return undefined;
      }
    };
    // Under jiti an export is a plain property, and some code assigns to it.
    const set = (value: unknown) => this.#define(name, () => value);
    Object.defineProperty(this.#exports, name, { get, set, enumerable: true, configurable: true });
  }
}

/** Gives null if there is no such module, and throws if a package refuses the specifier. */
function resolveImport(specifier: string, importer: string): Resolved | null {
  try {
    return op_clinch_resolve(specifier, importer);
  } catch (error) {
    throw withReason(error, { type: "unresolvedImport", specifier, importer });
  }
}

export function dirname(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

function isPath(specifier: string): boolean {
  return /^(\.|\/|file:)/.test(specifier);
}
