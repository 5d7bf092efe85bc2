// Tells a mistake in a plugin's code from an error that somebody meant to throw.

import { core } from "ext:core/mod.js";

/** The `Cause` of `crates/base/src/protocol/trial.rs`. */
type Cause = "bug" | "thrown" | "runtime";

const STACK_DEPTH = 50;
/** Node's errors for an argument that could never have been right. */
const MISUSES = ["ERR_INVALID_ARG_TYPE", "ERR_MISSING_ARGS"];

const constructed = new WeakSet<object>();

/** The engine makes its errors without these globals, so whatever passes through them is meant. */
export function markDeliberateErrors(): void {
  Error.stackTraceLimit = STACK_DEPTH;
  for (const name of ["TypeError", "ReferenceError", "RangeError"] as const) {
    const original = globalThis[name];
    const make = (args: unknown[], type: unknown): object => {
      const error = Reflect.construct(original, args, type as ErrorConstructor);
      constructed.add(error);
      return error;
    };
    const marking: unknown = new Proxy(original, {
      apply: (_, __, args) => make(args, original),
      construct: (_, args, type) => make(args, type === marking ? original : type),
    });
    Object.defineProperty(globalThis, name, { value: marking });
    Object.defineProperty(original.prototype, "constructor", { value: marking });
  }
}

export function causeOf(thrown: unknown): Cause {
  if (!core.isNativeError(thrown)) return "thrown";
  const { code, stack, name } = thrown as NodeJS.ErrnoException;
  const frames = String(stack).match(/^ +at .*$/gm) ?? [];
  const first = frames.find((frame) => !frame.includes("ext:clinch/host/exercise/")) ?? "";
  const isInRuntime = /[ (](ext|node):/.test(first);
  if (MISUSES.includes(String(code))) return "bug";
  if (isInRuntime || code !== undefined) return "runtime";
  if (constructed.has(thrown)) return "thrown";
  const isOverflow = name === "RangeError" && frames.length >= STACK_DEPTH;
  if (thrown instanceof TypeError || thrown instanceof ReferenceError || isOverflow) return "bug";
  return first.includes("file://") ? "thrown" : "runtime";
}
