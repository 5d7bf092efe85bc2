// Assembles the `@cline/*` module objects.

import constants from "./constants.json";
import table from "./exports.json";
import { notProvided } from "./internal/not-provided.ts";
import * as provided from "./provided.ts";

type Namespace = Record<string, unknown>;

/**
 * Maps a specifier to its export names, grouped by `typeof`, or to the specifier that it is an
 * alias of.
 */
const EXPORTS: Record<string, Record<string, string[]> | string> = table;

const modules = new Map<string, Namespace>();
/** A name means the same thing in every module that has it, so it has one value. */
const values = new Map<string, unknown>();

/** The module object for a `@cline/*` specifier, or `undefined` if Cline has no such module. */
export function hostModule(specifier: string): object | undefined {
  let module = modules.get(specifier);
  if (!module && Object.hasOwn(EXPORTS, specifier)) {
    module = createNamespace(specifier);
    module.default = module;
    Object.defineProperty(module, "__esModule", { value: true });
    modules.set(specifier, module);
  }
  return module;
}

/** Lists the exports that clinch implements. */
export function providedNames(): string[] {
  return [...Object.keys(provided), ...Object.keys(constants), "Llms"];
}

function createNamespace(specifier: string): Namespace {
  // Without a prototype V8 starts it as a hash table, rather than making a shape for each name.
  const namespace: Namespace = Object.create(null);
  for (const [kind, names] of Object.entries(namesByKind(specifier))) {
    for (const name of names) {
      const value = values.get(name) ?? createValue(specifier, name, kind);
      values.set(name, value);
      namespace[name] = value;
    }
  }
  return namespace;
}

function namesByKind(specifier: string): Record<string, string[]> {
  const entry = EXPORTS[specifier] ?? {};
  return typeof entry === "string" ? namesByKind(entry) : entry;
}

function createValue(specifier: string, name: string, kind: string): unknown {
  if (kind === "undefined") return undefined;
  if (name === "Llms") return createNamespace("@cline/llms");
  const real = (provided as Namespace)[name] ?? (constants as Namespace)[name];
  return real ?? notProvided(specifier, name, kind);
}
