// Describes a thrown value to the host, as the `Failure` of `crates/base/src/failure.rs`.

import { core } from "ext:core/mod.js";
import {
  op_clinch_last_unresolved,
  op_clinch_locate,
  op_clinch_note_uncaught,
  op_clinch_stack_files,
} from "ext:core/ops";
import { NotProvidedError } from "../cline/index.ts";
import { encode } from "./json.ts";
import { isBunUndefined, NO_BUN, needsBun } from "./modules/bun.ts";

/** Why the runtime raised an error. */
type Reason =
  | { type: "syntaxError"; description: string }
  | { type: "unresolvedImport"; specifier: string; importer?: string | null }
  | { type: "unprovidedExport" }
  | { type: "bunApi" }
  | { type: "brokenPipe" }
  | { type: "missingFile"; path: string };

const MAX_CAUSES = 4;

/** Reasons are kept beside their errors, so that no error of a plugin's can pass for one of ours. */
const reasons = new WeakMap<object, Reason>();

/** Records why an error was raised, and returns the error. */
export function withReason<Thrown>(error: Thrown, reason: Reason): Thrown {
  if (core.isNativeError(error)) reasons.set(error, reason);
  return error;
}

/** A failure of the call itself, as opposed to something that the plugin threw. */
export class CallError {
  readonly kind: "invalidInput" | "unsendable";
  readonly message: string;

  constructor(kind: CallError["kind"], message: string) {
    this.kind = kind;
    this.message = message;
  }
}

/** Describes anything that can be thrown. `refusedTargets` are those of the call that failed. */
export function failureOf(thrown: unknown, refusedTargets: string[] = []): object {
  try {
    if (thrown instanceof CallError) return thrown;
    const message = messageOf(thrown);
    if (!core.isNativeError(thrown)) return { message, diagnosis: { refusedTargets } };
    const stack = withoutHostFrames(thrown);
    const stackFiles = op_clinch_stack_files(thrown);
    return {
      message,
      causes: causesOf(thrown).map(messageOf),
      stack,
      location: op_clinch_locate(stack),
      diagnosis: { reason: reasonOf(thrown), stackFiles, refusedTargets },
    };
  } catch {
    return { message: "it threw a value that cannot be read" };
  }
}

/** Rust reports an error that ends the process. This has it told the reason first. */
export function diagnoseUncaughtErrors(): void {
  const target = globalThis as unknown as EventTarget;
  const note = (thrown: unknown) => op_clinch_note_uncaught(encode(reasonOf(thrown)));
  target.addEventListener("error", (event) => note(Reflect.get(event, "error")));
  target.addEventListener("unhandledrejection", (event) => note(Reflect.get(event, "reason")));
}

/** Finds the line of the plugin or the test from which this was called. */
export function callSite(): object | null {
  return op_clinch_locate(withoutHostFrames(new Error()));
}

export function messageOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  if (isBunUndefined(thrown)) return NO_BUN;
  if ("message" in thrown && typeof thrown.message === "string" && thrown.message) {
    return withoutDenoAdvice(asWritten(thrown.message));
  }
  return core.isNativeError(thrown) ? String(thrown) : encode(thrown);
}

/** Finds the first reason down the chain of causes, since a plugin may wrap what it catches. */
function reasonOf(thrown: unknown): Reason | undefined {
  const errors = [thrown, ...causesOf(thrown)].filter(core.isNativeError);
  return errors.map(ownReasonOf).find((reason) => reason !== undefined);
}

function ownReasonOf(error: NodeJS.ErrnoException): Reason | undefined {
  if (reasons.has(error)) return reasons.get(error);
  if (error instanceof NotProvidedError) return { type: "unprovidedExport" };
  if (needsBun(error)) return { type: "bunApi" };
  const { code, path } = error;
  if (code === "ENOENT" && typeof path === "string") return { type: "missingFile", path };
  if (code === "EPIPE") return { type: "brokenPipe" };
  // Deno makes its own error for a native `import` that fails, so Rust keeps the facts.
  if (code === "ERR_MODULE_NOT_FOUND") return op_clinch_last_unresolved<Reason>() ?? undefined;
  return undefined;
}

/** Lists an error's causes, without which a message such as "fetch failed" says little. */
function causesOf(thrown: unknown, depth = MAX_CAUSES): unknown[] {
  if (depth === 0 || !core.isNativeError(thrown) || thrown.cause == null) return [];
  return [thrown.cause, ...causesOf(thrown.cause, depth - 1)];
}

/** V8 quotes the compiled code, in which an import is a property of a hidden variable. */
function asWritten(message: string): string {
  return message.replace(/\(0 , __clinch\d+\.([\w$]+)\)/g, "$1");
}

/** Deno words a refusal itself, and advises its own flags. The host's warning names ours. */
function withoutDenoAdvice(message: string): string {
  return message.replace(/, run again with the --allow-\w+ flag/, ", which is not granted");
}

function withoutHostFrames(error: Error): string {
  const lines = String(error.stack ?? "").split("\n");
  return lines.filter((line) => !/^ +at .*\bext:(clinch|core)\//.test(line)).join("\n");
}
