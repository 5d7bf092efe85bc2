// Stand-ins for the exports that clinch does not implement. Importing one must succeed, because
// the plugin may never reach the code that uses it. Using one must fail, and say what is missing.

export class NotProvidedError extends Error {
  override readonly name = "NotProvidedError";
  readonly code = "ERR_CLINCH_NOT_PROVIDED";

  constructor(specifier: string, exportName: string) {
    super(`\`${exportName}\` from "${specifier}" is not provided by clinch`);
  }
}

/** What `await`, module interop and printers read from any value that passes through them. */
const PROBES = new Set(["then", "__esModule", "constructor", "href", "inspect", "$$typeof"]);

/**
 * Reading these properties is harmless, but calling them iterates the value or turns it into text.
 */
const CONVERSIONS = new Set<PropertyKey>([
  Symbol.iterator,
  Symbol.toPrimitive,
  "toString",
  "toJSON",
]);

class NotProvidedHandler implements ProxyHandler<object> {
  readonly #specifier: string;
  readonly #name: string;

  constructor(specifier: string, name: string) {
    this.#specifier = specifier;
    this.#name = name;
  }

  apply(): never {
    this.#refuse(this.apply);
  }

  construct(): never {
    this.#refuse(this.construct);
  }

  get(target: object, key: string | symbol): unknown {
    if (CONVERSIONS.has(key)) {
      const convert = (): never => this.#refuse(convert);
      return convert;
    }
    if (key === "name" && typeof target === "function") return this.#name;
    // `key in target` admits `prototype`, which `extends` and `instanceof` read, and `bind`.
    if (typeof key === "symbol" || key in target || PROBES.has(key)) {
      return Reflect.get(target, key);
    }
    this.#refuse(this.get);
  }

  ownKeys(target: object): (string | symbol)[] {
    // Spreading a table or listing its keys would otherwise quietly give nothing.
    return typeof target === "function" ? Reflect.ownKeys(target) : this.#refuse(this.ownKeys);
  }

  /** Throws with a stack that starts at the caller of `trap`: the plugin's own line. */
  #refuse(trap: (...args: never[]) => unknown): never {
    const error = new NotProvidedError(this.#specifier, this.#name);
    Error.captureStackTrace(error, trap);
    throw error;
  }
}

/** A value that throws `NotProvidedError` when used. It is a function if `kind` says so. */
export function notProvided(specifier: string, name: string, kind: string): object {
  // The target is not an arrow function, because a proxy can be constructed only if its target can.
  const target = kind === "function" ? function notProvided() {} : {};
  return new Proxy(target, new NotProvidedHandler(specifier, name));
}
