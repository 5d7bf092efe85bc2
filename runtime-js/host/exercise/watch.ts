// Notes which fields of a value a plugin reads, the absent ones too.
//
// The copy is no proxy, which `structuredClone` would refuse. Its own fields are accessors, and only
// its prototype is a proxy.

import { op_clinch_stack_files } from "ext:core/ops";
import { callSite } from "../failure.ts";
import { encode } from "../json.ts";

/** The `Read` of `crates/base/src/protocol/trial.rs`. */
interface Read {
  path: string;
  isAbsent: boolean;
  location?: object | null;
}

type Fields = Record<string, unknown>;

/** The language and libraries ask any value for these. */
const CUSTOMARY = new Set(["then", "toJSON", "length", "$$typeof", "nodeType", "inspect"]);
const MAX_READS = 500;

/** A library's reads say nothing of the plugin. */
export const ownFiles = new Set<string>();

/** The real prototype behind each watching one. */
const prototypes = new WeakMap<object, object>();

/** Lets a watched object pass the usual test for a plain one. */
export function hideWatching(): void {
  const { getPrototypeOf } = Object;
  Object.getPrototypeOf = (value: unknown) => {
    const prototype = getPrototypeOf(value);
    return prototypes.get(prototype) ?? prototype;
  };
}

export class Watch {
  readonly #reads = new Map<string, Read>();
  /** The outermost keys of the fields that have been given another value, and where. */
  readonly assigned = new Map<string, object | null>();
  readonly takenForText = new Map<string, Read>();
  #isOver = false;

  /** Copies plain data, as far as it is read. Anything else is given as it is. */
  copy<Value>(value: Value, path = ""): Value {
    if (Array.isArray(value)) {
      const items = value.map((item) => this.copy(item, path));
      return Object.setPrototypeOf(
        items,
        this.#prototype(Array.prototype, path, value.some(isPlain)),
      );
    }
    if (!isPlain(value)) return value;
    const copy = Object.create(this.#prototype(Object.prototype, path, true));
    for (const key of Object.keys(value)) this.#define(copy, key, value[key], join(path, key));
    return copy;
  }

  end(): Read[] {
    this.#isOver = true;
    return [...this.#reads.values()];
  }

  /** `isOpaque` says that the value's text is "[object Object]". */
  #prototype(real: object, path: string, isOpaque: boolean): object {
    const prototype = new Proxy<object>(Object.create(real), {
      get: (target, key, receiver) => {
        const isName = typeof key === "string" && Number.isNaN(Number(key));
        if (isName && !(key in target) && !CUSTOMARY.has(key)) this.#note(join(path, key), true);
        const isSearch = key === "includes" && path.endsWith("content");
        if (isOpaque && (key === "toString" || isSearch)) this.#noteText(path);
        return Reflect.get(target, key, receiver);
      },
    });
    prototypes.set(prototype, real);
    return prototype;
  }

  #define(copy: object, key: string, given: unknown, path: string): void {
    let held: { value: unknown } | undefined;
    Object.defineProperty(copy, key, {
      configurable: true,
      enumerable: true,
      get: () => {
        this.#note(path, false);
        held ??= { value: this.copy(given, path) };
        return held.value;
      },
      set: (value) => {
        if (typeof given !== "object" ? value !== given : value !== held?.value) {
          this.assigned.set(path.split(".")[0] ?? path, callSite());
        }
        held = { value };
      },
    });
  }

  #note(path: string, isAbsent: boolean): void {
    const id = `${isAbsent} ${path}`;
    if (this.#isOver || this.#reads.has(id) || this.#reads.size >= MAX_READS) return;
    this.#reads.set(id, { path, isAbsent, location: isAbsent ? ownCallSite() : null });
  }

  #noteText(path: string): void {
    if (this.#isOver || this.takenForText.has(path)) return;
    this.takenForText.set(path, { path, isAbsent: false, location: ownCallSite() });
  }
}

function ownCallSite(): object | null {
  return ownFiles.has(op_clinch_stack_files(new Error())[0] ?? "") ? callSite() : null;
}

const join = (path: string, key: string): string => (path ? `${path}.${key}` : key);

/** Whether `after` holds a value that `before` did not. Sorting or popping a list adds none. */
export function hasGained(before: unknown, after: unknown): boolean {
  try {
    const had = new Set(leaves(before));
    return leaves(JSON.parse(encode(after))).some((leaf) => !had.has(leaf));
  } catch {
    return true;
  }
}

function leaves(value: unknown, path = ""): string[] {
  if (typeof value !== "object" || value === null) return [`${path}=${value}`];
  return Object.entries(value).flatMap(([key, inner]) =>
    leaves(inner, Array.isArray(value) ? path : `${path}.${key}`),
  );
}

export function isPlain(value: unknown): value is Fields {
  if (typeof value !== "object" || value === null) return false;
  return [Object.prototype, null].includes(Object.getPrototypeOf(value));
}
