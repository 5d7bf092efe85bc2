// The second argument of a tool's `execute`.

import type { ToolContext } from "../cline/index.ts";
import type { Environment } from "./context.ts";
import type { CallContext } from "./serve.ts";
import { emitEvent } from "./wire.ts";

/** What is known of a call from outside any agent. `Session::snapshot` tells hooks the same. */
function loneCall(toolCallId: string, { session, cwd }: Environment): object {
  const sessionId = session?.sessionId;
  const [agentId, conversationId, runId, iteration] = ["clinch", sessionId, sessionId, 1];
  const snapshot = {
    agentId,
    conversationId,
    runId,
    status: "running",
    iteration,
    messages: [],
    pendingToolCalls: [toolCallId],
    usage: { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 },
  };
  const metadata = { sessionId };
  return {
    sessionId,
    agentId,
    conversationId,
    runId,
    iteration,
    toolCallId,
    metadata,
    cwd,
    snapshot,
  };
}

const CALL = Symbol("call");

/** It passes for a plain property. One getter for all contexts lets them share their shape. */
const SIGNAL: PropertyDescriptor & ThisType<{ [CALL]: CallContext }> = {
  configurable: true,
  enumerable: true,
  get() {
    return this[CALL].signal;
  },
  set(value) {
    Object.defineProperty(this, "signal", {
      value,
      configurable: true,
      enumerable: true,
      writable: true,
    });
  },
};

/** `given` is the data, or just the id of a lone call, whose data is quicker made than parsed. */
export function toolContext(
  given: object | string,
  environment: Environment,
  call: CallContext,
): ToolContext {
  const context = (typeof given === "string" ? loneCall(given, environment) : given) as Record<
    string,
    unknown
  >;
  context.emitUpdate = call.emitUpdate;
  context.emitEvent = emitEvent;
  Object.defineProperty(context, CALL, { value: call });
  return Object.defineProperty(context, "signal", SIGNAL) as ToolContext;
}
