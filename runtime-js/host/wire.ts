// Messages to and from the supervisor, one line of JSON each. `crates/base/src/protocol` describes them.

import { core } from "ext:core/mod.js";
import { op_clinch_locate, op_clinch_receive, op_clinch_send } from "ext:core/ops";

// Saved now, since a plugin may replace them.
const { parse, stringify } = JSON;

export interface Call {
  id: number;
  method: string;
  params: unknown;
}

export async function receive(): Promise<Call> {
  return parse(await op_clinch_receive());
}

/** Throws if `body` cannot be written as JSON, or is too large. */
export function send(
  type: "result" | "failure" | "update" | "event" | "dropped",
  id: number,
  body: unknown,
): void {
  op_clinch_send(`{"type":"${type}","id":${id},"body":${encode(body)}}\n`);
}

export function emitEvent(name: unknown, payload?: unknown): void {
  notify("event", 0, { name: String(name), payload });
}

/** Sends what has no answer. One that cannot be sent is not worth failing the plugin's work for. */
export function notify(type: "update" | "event", id: number, body: unknown): void {
  try {
    send(type, id, body);
  } catch (error) {
    send("dropped", id, messageOf(error));
  }
}

function encode(value: unknown): string {
  let json: string | undefined;
  try {
    json = stringify(value);
  } catch {
    // Not at first, because a replacer makes every message several times slower.
    json = stringify(value, (_, item) => (typeof item === "bigint" ? String(item) : item));
  }
  if (json === undefined) return "null";
  // Half of a surrogate pair, as left by cutting a string, is the only `\udXXX` that is written.
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\(\\|ud[89a-f]..)/g, (all, what) => (what === "\\" ? all : "\\ufffd"));
}

/** A failure that is not the plugin's own throw, and that the supervisor words itself. */
export class Refusal {
  readonly kind: "invalidInput" | "unsendable";
  readonly message: string;

  constructor(kind: Refusal["kind"], message: string) {
    this.kind = kind;
    this.message = message;
  }
}

/** Describes anything that can be thrown. */
export function failureOf(thrown: unknown): object {
  try {
    if (thrown instanceof Refusal) return thrown;
    const stack = core.isNativeError(thrown) ? withoutHostFrames(thrown) : undefined;
    const location = stack ? op_clinch_locate(stack) : undefined;
    return { message: messageOf(thrown), causes: causesOf(thrown), stack, location };
  } catch {
    return { message: "it threw a value that cannot be read" };
  }
}

/** The line of the plugin or the test from which this was called. */
export function callSite(): object | null {
  return op_clinch_locate(withoutHostFrames(new Error()));
}

export function messageOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  if ("message" in thrown && typeof thrown.message === "string" && thrown.message) {
    // Deno's advice is for Deno's flags. The supervisor's warning has ours.
    return thrown.message.replace(
      /, run again with the --allow-\w+ flag/,
      ", which is not granted",
    );
  }
  return core.isNativeError(thrown) ? String(thrown) : encode(thrown);
}

/** "fetch failed" says little without them. */
function causesOf(thrown: unknown, depth = 4): string[] {
  if (depth === 0 || !core.isNativeError(thrown) || thrown.cause == null) return [];
  return [messageOf(thrown.cause), ...causesOf(thrown.cause, depth - 1)];
}

function withoutHostFrames(error: Error): string {
  const lines = String(error.stack ?? "").split("\n");
  return lines.filter((line) => !/^ +at .*\bext:(clinch|core)\//.test(line)).join("\n");
}
