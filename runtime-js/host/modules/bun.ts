// Cline's CLI runs plugins on Bun, so some use its API. clinch does not have that, and says so.

import { core } from "ext:core/mod.js";

/** As `BUN_MODULES` in `crates/worker/src/modules.rs`. */
const MODULES = ["bun", "bun:ffi", "bun:jsc", "bun:sqlite", "bun:test"];
/** The Bun inside the Cline CLI that the tests pin. */
const VERSION = "1.4.2";

const explain = (what: string) =>
  `${what} is Bun's: Cline's CLI has it, but its SDK and clinch do not; use Node's API instead`;

export const NO_BUN = explain("the global `Bun`");

export class BunApiError extends Error {
  constructor(what: string) {
    super(explain(what));
  }
}

/** `Bun` has to stay undeclared for `typeof Bun` to work, so V8's error is all there is to go by. */
export function isBunUndefined(thrown: unknown): boolean {
  return thrown instanceof ReferenceError && thrown.message === "Bun is not defined";
}

export function needsBun(thrown: unknown): boolean {
  return core.isNativeError(thrown) && (thrown instanceof BunApiError || isBunUndefined(thrown));
}

export function isBunModule(specifier: string): boolean {
  return MODULES.includes(specifier);
}

/** Throws for the kinds of file that Bun parses when they are imported. */
export function refuseBunFormat(path: string): void {
  const extension = /\.(css|html|json5|jsonc|toml|xml|ya?ml)$/.exec(path)?.[0];
  if (extension) throw new BunApiError(`the import of ${extension} files`);
}

let standIns: Record<string, object> | undefined;

/** Throws as for any missing module, unless `standInForBun` has taken effect. */
export function requireBunModule(specifier: string): object {
  if (standIns) return standIns[specifier] ?? opaque(specifier);
  throw Object.assign(new BunApiError(`the module "${specifier}"`), { code: "MODULE_NOT_FOUND" });
}

/**
 * If the survey shows that a plugin cannot load without Bun, what is left to validate is whether it
 * loads with it. So Bun's names are made to exist, and only a call that needs Bun's answer throws.
 */
export function standInForBun(survey: object): void {
  const { findings } = survey as { findings: { code: string; is_mild: boolean }[] };
  if (!findings.some(({ code, is_mild }) => code === "bun-api" && !is_mild)) return;
  const { argv, env } = process;
  const bun = opaque("Bun", { version: VERSION, argv, env, file: () => opaque("Bun.file()") });
  function Database(path = ":memory:") {
    if (path !== ":memory:") throw new BunApiError("`Database`");
    return opaque("Database");
  }
  standIns = { bun, "bun:sqlite": opaque("bun:sqlite", { Database }) };
  Object.assign(globalThis, { Bun: bun });
  Object.assign(process, { isBun: true });
  Object.assign(process.versions, { bun: VERSION });
}

/** A value that has every property, and throws when it is called or converted. */
function opaque(name: string, known: Record<string | symbol, unknown> = {}): object {
  const refuse = () => {
    throw new BunApiError(`\`${name}\``);
  };
  // A bound function can be constructed, and has no fixed `prototype` to get in the proxy's way.
  return new Proxy(Object.bind(null), {
    get(_, key) {
      if (Object.hasOwn(known, key)) return known[key];
      if (key === "then" || key === "__esModule") return undefined;
      return typeof key === "symbol" ? refuse : opaque(`${name}.${key}`);
    },
    apply: refuse,
    construct: refuse,
  });
}
