// Answers the host's calls. They overlap, and are answered as they finish.

import { op_clinch_refusal_count, op_clinch_refused_since } from "ext:core/ops";
import { HostedAgent } from "./agent/agent.ts";
import { Examiner } from "./examine.ts";
import { CallError, failureOf, messageOf } from "./failure.ts";
import { mailbox } from "./mailbox.ts";
import { hideBrowserGlobals } from "./node-command.ts";
import { HostedPlugin } from "./plugin.ts";
import { TestFile } from "./testing/file.ts";
import { type Call, type CallContext, notify, receive, send } from "./wire.ts";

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

export async function serve(): Promise<never> {
  hideBrowserGlobals();
  // A process has one of these roles; the calls that it is sent decide which.
  const roles: object[] = [
    new HostedPlugin(),
    new Examiner(),
    new TestFile(),
    new HostedAgent(),
    mailbox,
  ];
  for (;;) {
    const call = await receive();
    if (call.method === "abort") {
      const { id, reason } = call.params as { id: number; reason: string };
      running.get(id)?.controller.abort(new Error(reason));
    } else {
      const role = roles.find((each) => call.method in each) as object;
      void answer(call, Reflect.get(role, call.method).bind(role));
    }
  }
}

async function answer({ id, params }: Call, method: Method): Promise<void> {
  const call = new RunningCall(id);
  const earlierRefusals = op_clinch_refusal_count();
  running.set(id, call);
  try {
    sendResult(id, await method(params as never, call));
  } catch (error) {
    sendFailure(id, failureOf(error, op_clinch_refused_since(earlierRefusals)));
  } finally {
    running.delete(id);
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
