// Messages to and from the host, one line of JSON each. `crates/base/src/protocol` describes them.

import { op_clinch_send } from "ext:core/ops";
import { messageOf } from "./failure.ts";
import { encode } from "./json.ts";
import { noteObstacle } from "./witness.ts";

export interface Call {
  id: number;
  /** Whether the host is to be told when the call begins, and when it first lets go. */
  isQueued?: true;
  method: string;
  params: unknown;
}

/** What a method is told about the call that it serves. */
export interface CallContext {
  readonly signal: AbortSignal;
  emitUpdate(update: unknown): void;
}

/** Throws if `body` cannot be written as JSON, or is too large. */
export function send(
  type: "result" | "failure" | "began" | "waiting" | "probed" | "update" | "event" | "dropped",
  id: number,
  body: unknown,
): void {
  op_clinch_send(`{"type":"${type}","id":${id},"body":${encode(body)}}\n`);
}

export function emitEvent(name: unknown, payload?: unknown): void {
  // Logs and telemetry only tell of what the plugin does.
  if (name !== "plugin_log" && name !== "plugin_telemetry") noteObstacle("emits an event");
  notify("event", 0, { name: String(name), payload });
}

/** Sends a message that has no answer. If it cannot be sent, the plugin's work goes on. */
export function notify(type: "update" | "event", id: number, body: unknown): void {
  try {
    send(type, id, body);
  } catch (error) {
    send("dropped", id, messageOf(error));
  }
}
