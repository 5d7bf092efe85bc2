// What `import` sees of a CommonJS or JSON module.

import { core } from "ext:core/mod.js";

export type Namespace = Record<string | symbol, unknown>;

const views = new WeakMap<object, Namespace>();
const viewed = new WeakMap<Namespace, Namespace>();

/** A live view of `exports`: any property imports by name, and `default` is the real value. */
export function namespaceOf(exports: unknown): Namespace {
  // `require` found that the file is an ES module after all.
  if (core.isModuleNamespaceObject(exports)) return exports as Namespace;
  if (!isObject(exports)) return { default: exports };
  let view = views.get(exports);
  if (!view) {
    view = createView(exports);
    views.set(exports, view);
    viewed.set(view, exports);
  }
  return view;
}

/** The `module.exports` behind a namespace, if it is that of a CommonJS module. */
export function commonJsExports(namespace: Namespace): Namespace | undefined {
  return viewed.get(namespace);
}

function createView(exports: Namespace): Namespace {
  let defaultExport: unknown;
  const has = (key: string | symbol) => key === "default" || Object.hasOwn(exports, key);
  const get = (key: string | symbol) => {
    // A module that exports a promise must not have its namespace taken for one.
    if (key !== "default") return key === "then" && !has(key) ? undefined : exports[key];
    defaultExport ??= realValue(exports);
    return defaultExport;
  };
  return new Proxy<Namespace>(Object.create(null), {
    get: (_, key) => get(key),
    set: (_, key, value) => Reflect.set(exports, key, value),
    has: (_, key) => has(key),
    ownKeys: () => [...new Set([...Object.keys(exports), "default"])],
    getOwnPropertyDescriptor: (_, key) =>
      has(key) ? { get: () => get(key), enumerable: true, configurable: true } : undefined,
  });
}

/**
 * Under Cline a default import is a wrapper, which plugins unwrap with `.default`. Ours is the
 * value itself, so that value gets the wrapper's properties, hidden, for such code to find.
 */
function realValue(exports: Namespace): unknown {
  const value = exports.__esModule && "default" in exports ? exports.default : exports;
  if (!isObject(value)) return value;
  const target = Object.isExtensible(value) || !isPlain(value) ? value : { ...value };
  for (const key of value === exports ? [] : Object.keys(exports)) {
    if (key !== "default") addHidden(target, key, () => exports[key]);
  }
  // The getter returns `this` because a subclass inherits it.
  addHidden(target, "default", function (this: unknown) {
    return this;
  });
  return target === value ? value : Object.freeze(target);
}

function addHidden(target: object, key: string, get: () => unknown): void {
  if (key in target) return;
  Reflect.defineProperty(target, key, {
    configurable: true,
    get,
    set(value: unknown) {
      const property = { value, configurable: true, enumerable: true, writable: true };
      Object.defineProperty(this, key, property);
    },
  });
}

function isObject(value: unknown): value is Namespace {
  return typeof value === "function" || (typeof value === "object" && value !== null);
}

function isPlain(value: object): boolean {
  return Object.getPrototypeOf(value) === Object.prototype;
}
