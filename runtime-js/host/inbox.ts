// Takes the host's messages in order, and drops a queued call whose cancellation has arrived.

import { core } from "ext:core/mod.js";
import { op_clinch_has_message, op_clinch_receive } from "ext:core/ops";
import { failureOf } from "./failure.ts";
import { parse } from "./json.ts";
import { type Call, send } from "./wire.ts";

export interface Abort {
  id: number;
  reason: string;
}

interface EventLoop {
  eventLoopHasMoreWork(): boolean;
  refOpPromise(promise: Promise<unknown>): void;
  unrefOpPromise(promise: Promise<unknown>): void;
}

/** How many characters are read ahead. They count against the plugin's memory. */
const MAX_AHEAD = 16 << 20;

const waiting = new Map<number, { call: Call; size: number }>();
let sizeWaiting = 0;
let reading: Promise<string>;

/** Settles once no promise has anything left to do. `process.nextTick` would load much of Node. */
export function microtasks(): Promise<void> {
  return new Promise((callback) => core.queueNextTick({ callback, asyncId: 0, triggerAsyncId: 0 }));
}

/** Whether anything is pending but the wait for the host. A timer that is `unref`ed does not count. */
export function hasWork(): boolean {
  const loop = core as typeof core & EventLoop;
  loop.unrefOpPromise(reading);
  const hasMore = loop.eventLoopHasMoreWork();
  loop.refOpPromise(reading);
  return hasMore;
}

export async function receive(): Promise<Call> {
  for (;;) {
    const call = waiting.values().next().value?.call;
    if (call?.isQueued) {
      // The call before this one is to get as far as it can first.
      await microtasks();
      while (sizeWaiting < MAX_AHEAD && op_clinch_has_message()) add(await op_clinch_receive());
    }
    if (call && remove(call.id)) return call;
    if (call) continue;
    reading = op_clinch_receive();
    add(await reading);
  }
}

function add(text: string): void {
  const call: Call = parse(text);
  const abort = call.method === "abort" && (call.params as Abort);
  if (abort && remove(abort.id)) {
    send("failure", abort.id, failureOf(abort.reason));
  } else {
    waiting.set(call.id, { call, size: text.length });
    sizeWaiting += text.length;
  }
}

function remove(id: number): boolean {
  sizeWaiting -= waiting.get(id)?.size ?? 0;
  return waiting.delete(id);
}
