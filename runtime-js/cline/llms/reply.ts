// The events that end a reply in either protocol.

import { safeJsonParse } from "../internal/text.ts";
import { defined } from "../internal/values.ts";
import type { AgentModelEvent, AgentUsage, FinishReason, ToolCallDelta } from "../model-types.ts";
import type { ModelDefinition } from "./types.ts";

export interface PendingCall {
  id: string;
  name: string;
  text: string;
  signature?: string;
}

/**
 * Calls are passed on whole, and only from a reply that has ended: the loop would take a fragment
 * that starts with a brace for a fresh start, and would run a call that was cut off.
 */
export function* callEvents(calls: PendingCall[], reason: FinishReason): Generator<ToolCallDelta> {
  // The loop would join calls that have one id, as some servers give them.
  const taken = new Set([""]);
  for (const { id, name, text, signature } of calls) {
    if (reason === "max-tokens" && text === "") continue;
    const toolCallId = taken.has(id) ? `call_${crypto.randomUUID().slice(0, 8)}` : id;
    taken.add(toolCallId);
    yield {
      type: "tool-call-delta",
      toolCallId,
      toolName: name,
      input: text.trim() === "" ? {} : safeJsonParse(text),
      inputText: text,
      ...(signature && { metadata: { signature } }),
    };
  }
}

/** `inputTokens` includes the cache's, and `outputTokens` leaves out the reasoning. */
export function usageEvent(usage: AgentUsage, model: ModelDefinition): AgentModelEvent {
  const totalCost = usage.totalCost ?? costOf(usage, model);
  return { type: "usage", usage: defined({ ...usage, totalCost }) };
}

function costOf(usage: AgentUsage, { metadata }: ModelDefinition): number | undefined {
  if (!metadata?.pricing) return undefined;
  const { input = 0, output = 0, cacheRead = input, cacheWrite = input } = metadata.pricing;
  const fresh = Math.max(0, usage.inputTokens - usage.cacheReadTokens - usage.cacheWriteTokens);
  const written = usage.outputTokens + (usage.reasoningTokenCount ?? 0);
  const cached = usage.cacheReadTokens * cacheRead + usage.cacheWriteTokens * cacheWrite;
  return (fresh * input + cached + written * output) / 1e6;
}
