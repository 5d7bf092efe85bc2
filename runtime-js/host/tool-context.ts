// Makes the context that a tool's `execute` gets as its second argument.

import type { ToolContext } from "../cline/index.ts";
import type { Environment } from "./context.ts";
import { type CallContext, emitEvent } from "./wire.ts";

/** Describes a call that no agent made. `Session::snapshot` tells hooks the same. */
function directCall(toolCallId: string, { session, cwd }: Environment): object {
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

/** `signal` is lazy, but acts like a plain property. One getter lets all contexts share a shape. */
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

/**
 * `given` is the context's data, or only the id of a direct call, since that is quicker to send.
 */
export function toolContext(
  given: object | string,
  environment: Environment,
  call: CallContext,
): ToolContext {
  const context = (typeof given === "string" ? directCall(given, environment) : given) as Record<
    string,
    unknown
  >;
  context.emitUpdate = call.emitUpdate;
  context.emitEvent = emitEvent;
  Object.defineProperty(context, CALL, { value: call });
  return Object.defineProperty(context, "signal", SIGNAL) as ToolContext;
}
