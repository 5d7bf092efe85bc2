// Answers the host's calls. They overlap, and are answered as they finish.

import { op_clinch_refusal_count, op_clinch_refused_since } from "ext:core/ops";
import { HostedAgent } from "./agent/agent.ts";
import { finishBoot } from "./boot.ts";
import { Examiner } from "./examine.ts";
import { CallError, failureOf, messageOf } from "./failure.ts";
import { type Abort, microtasks, receive } from "./inbox.ts";
import { mailbox } from "./mailbox.ts";
import { HostedPlugin } from "./plugin.ts";
import { TestFile } from "./testing/file.ts";
import { Rig } from "./testing/rig/index.ts";
import { type Call, type CallContext, notify, send } from "./wire.ts";
import { Witness } from "./witness.ts";

type Method = (params: never, call: CallContext) => unknown;

/** Most calls never look at their signal, and making one costs more than the rest of a call. */
class RunningCall implements CallContext {
  readonly emitUpdate: CallContext["emitUpdate"];
  #controller: AbortController | undefined;

  constructor(id: number) {
    this.emitUpdate = (update) => notify("update", id, update);
  }

  get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }
}

const running = new Map<number, RunningCall>();

/**
 * The calls of `onEvent` and `afterRun`, oldest first. The host does not wait for events, and under
 * Cline each is handled before the next, so only the first of these runs.
 */
const observations = new Map<number, () => void>();

export async function serve(): Promise<never> {
  finishBoot();
  const rig = new Rig(() => running.size > 1);
  // A process has one of these roles; the calls that it is sent decide which.
  const roles: object[] = [
    new HostedPlugin(rig),
    rig,
    new Witness(),
    new Examiner(),
    new TestFile(),
    new HostedAgent(),
    mailbox,
  ];
  for (;;) {
    const call = await receive();
    if (call.method === "abort") {
      const { id, reason } = call.params as Abort;
      running.get(id)?.controller.abort(new Error(reason));
      if (running.has(id)) endObservation(id);
    } else if (call.method === "probe") {
      send("probed", call.id, null);
    } else {
      const role = roles.find((each) => call.method in each) as object;
      const begin = () => void answer(call, Reflect.get(role, call.method).bind(role));
      if (!isObservation(call) || observations.set(call.id, begin).size === 1) begin();
    }
  }
}

function isObservation({ method, params }: Call): boolean {
  return (
    method === "event" || (method === "hook" && (params as { name: string }).name === "afterRun")
  );
}

function endObservation(id: number): void {
  const next = observations.delete(id) && observations.values().next().value;
  if (next) void Promise.resolve().then(next);
}

async function answer({ id, isQueued, params }: Call, method: Method): Promise<void> {
  if (isQueued) {
    send("began", id, null);
    void microtasks().then(() => running.has(id) && send("waiting", id, null));
  }
  const call = new RunningCall(id);
  const earlierRefusals = op_clinch_refusal_count();
  running.set(id, call);
  try {
    sendResult(id, await method(params as never, call));
  } catch (error) {
    sendFailure(id, failureOf(error, op_clinch_refused_since(earlierRefusals)));
  } finally {
    running.delete(id);
    endObservation(id);
  }
}

function sendResult(id: number, result: unknown): void {
  try {
    send("result", id, result);
  } catch (error) {
    throw new CallError("unsendable", messageOf(error));
  }
}

function sendFailure(id: number, failure: object): void {
  try {
    send("failure", id, failure);
  } catch (tooLarge) {
    send("failure", id, new CallError("unsendable", messageOf(tooLarge)));
  }
}
