// Judges what a plugin's handlers return, by what Cline does with it.

import { describe, isRecord } from "../../../cline/index.ts";
import { describeResult } from "../../exercise/results.ts";

/** What was returned and what comes of it, and the remedy. */
export type Fault = [problem: string, help: string];

export function ofTool(result: unknown): Fault | undefined {
  const { type, cause, lost } = describeResult(result, true) as Record<string, string | undefined>;
  if (type === "undefined") {
    return [`${describe(result)}, which fails the whole run in Cline`, "return data, or null"];
  }
  const help = "return strings, numbers, booleans, null, lists and plain objects";
  if (type === "unserialisable") return [`what Cline cannot write as JSON: ${cause}`, help];
  return lost ? [`${lost}, of which the model is shown nothing`, help] : undefined;
}

export function ofCommand(result: unknown): Fault | undefined {
  const isText = (value: unknown) => value == null || typeof value === "string";
  const parts = isRecord(result) ? [result.reply, result.submitPrompt] : [result];
  const isMute = isRecord(result) && parts.every((part) => part == null);
  const hasOthers = Object.keys(Object(result)).some((key) => !/^(reply|submitPrompt)$/.test(key));
  if (parts.every(isText) && !(isMute && hasOthers)) return undefined;
  const help = "return a string, or { reply, submitPrompt } with strings in it";
  return [`${describe(result)} that Cline does not show`, help];
}

export function ofRule(result: unknown): Fault | undefined {
  if (result == null || typeof result === "string") return undefined;
  return [`${describe(result)}, which is no text for Cline's prompt`, "return a string"];
}

export function ofBuilder(result: unknown): Fault | undefined {
  const isMessage = (item: unknown) => isRecord(item) && "role" in item && "content" in item;
  if (Array.isArray(result) && result.every(isMessage)) return undefined;
  return ["no list of messages, so Cline ignores it", "return a list of { role, content }"];
}

/** Keeps a hook's result small. The runner judges it by its shape. */
export function outline(result: unknown): unknown {
  const shorten = (_: string, value: unknown) => {
    if (typeof value === "string" || typeof value === "bigint") return String(value).slice(0, 40);
    return Array.isArray(value) ? value.toSpliced(5, Math.max(value.length - 10, 0)) : value;
  };
  try {
    return JSON.parse(JSON.stringify(result, shorten) ?? "null");
  } catch {
    // The call fails, as its result cannot be sent.
    return null;
  }
}
