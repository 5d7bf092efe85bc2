// Translates one run's events into the older form that a session's subscribers get.

import { textOf } from "../agents/messages.ts";
import type { AgentEvent } from "../agents/types.ts";
import { safeJsonStringify } from "../internal/text.ts";
import type { AgentUsage } from "../model-types.ts";
import type { ToolCallRecord } from "./types.ts";

export class EventTranslator {
  readonly toolCalls: ToolCallRecord[] = [];
  readonly #starts = new Map<string, Date>();
  #usage: Partial<AgentUsage> = {};

  translate(event: AgentEvent): object[] {
    switch (event.type) {
      case "turn-started":
        return [{ type: "iteration_start", iteration: event.iteration }];
      case "turn-finished": {
        const { iteration, toolCallCount } = event;
        return [
          { type: "iteration_end", iteration, hadToolCalls: toolCallCount > 0, toolCallCount },
        ];
      }
      case "assistant-text-delta":
        return [content("start", "text", { text: event.text, accumulated: event.accumulatedText })];
      case "assistant-reasoning-delta": {
        const { text: reasoning, redacted = false } = event;
        return [content("start", "reasoning", { reasoning, redacted })];
      }
      case "assistant-message": {
        const text = textOf(event.message);
        const thoughts = event.message.content.filter((part) => part.type === "reasoning");
        const reasoning = thoughts.map((part) => part.text).join("");
        return [
          ...(text ? [content("end", "text", { text })] : []),
          ...(reasoning ? [content("end", "reasoning", { reasoning })] : []),
        ];
      }
      case "tool-started": {
        const { toolName, toolCallId, input } = event.toolCall;
        this.#starts.set(toolCallId, new Date());
        return [content("start", "tool", { toolName, toolCallId, input })];
      }
      case "tool-updated": {
        const { toolName, toolCallId } = event.toolCall;
        return [content("update", "tool", { toolName, toolCallId, update: event.update })];
      }
      case "tool-finished": {
        const { name: toolName, id: toolCallId, output, error, durationMs } = this.#finish(event);
        return [content("end", "tool", { toolName, toolCallId, output, error, durationMs })];
      }
      case "usage-updated":
        return [this.#count(event.usage)];
      case "status-notice": {
        const { message, metadata } = event;
        return [{ type: "notice", noticeType: "status", displayRole: "status", message, metadata }];
      }
      case "run-finished": {
        const { status: reason, outputText: text, iterations, usage } = event.result;
        return [{ type: "done", reason, text, iterations, usage: briefUsage(usage) }];
      }
      case "run-failed": {
        const { error, errorClass, snapshot } = event;
        const { iteration } = snapshot;
        return [{ type: "error", error, errorClass, recoverable: false, iteration }];
      }
      default:
        return [];
    }
  }

  #finish({ toolCall, message }: AgentEvent & { type: "tool-finished" }): ToolCallRecord {
    const { toolCallId: id, toolName: name, input } = toolCall;
    const { output, isError } = message.content.find((part) => part.type === "tool-result") ?? {};
    const asText = () => (typeof output === "string" ? output : safeJsonStringify(output));
    const endedAt = new Date();
    const startedAt = this.#starts.get(id) ?? endedAt;
    const times = { startedAt, endedAt, durationMs: endedAt.getTime() - startedAt.getTime() };
    const record = { id, name, input, output, error: isError ? asText() : undefined, ...times };
    this.toolCalls.push(record);
    return record;
  }

  #count(total: AgentUsage): object {
    const before = this.#usage;
    this.#usage = total;
    const added = (key: keyof AgentUsage) => (total[key] ?? 0) - (before[key] ?? 0);
    return {
      type: "usage",
      inputTokens: added("inputTokens"),
      outputTokens: added("outputTokens"),
      cacheReadTokens: added("cacheReadTokens") || undefined,
      cacheWriteTokens: added("cacheWriteTokens") || undefined,
      cost: added("totalCost") || undefined,
      totalInputTokens: total.inputTokens,
      totalOutputTokens: total.outputTokens,
      totalCacheReadTokens: total.cacheReadTokens || undefined,
      totalCacheWriteTokens: total.cacheWriteTokens || undefined,
      totalCost: total.totalCost,
    };
  }
}

/** Leaves out the cache's token counts when they are zero. */
export function briefUsage(usage: AgentUsage): object {
  const { inputTokens, outputTokens, totalCost } = usage;
  const cacheReadTokens = usage.cacheReadTokens || undefined;
  const cacheWriteTokens = usage.cacheWriteTokens || undefined;
  return { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, totalCost };
}

function content(phase: string, contentType: string, fields: object): object {
  return { type: `content_${phase}`, contentType, ...fields };
}
