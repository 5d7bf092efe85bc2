// Counting tokens and their cost.

import type { AgentMessage, AgentUsage } from "../model-types.ts";

export function noUsage(): AgentUsage {
  return { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
}

export function addUsage(total: AgentUsage, more: Partial<AgentUsage>): AgentUsage {
  const sum = (key: keyof AgentUsage) => (total[key] ?? 0) + (more[key] ?? 0);
  return {
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    cacheReadTokens: sum("cacheReadTokens"),
    cacheWriteTokens: sum("cacheWriteTokens"),
    reasoningTokenCount: sum("reasoningTokenCount"),
    totalCost: sum("totalCost"),
  };
}

/** What one reply used, as its message holds it. */
export function metricsOf(usage: AgentUsage): AgentMessage["metrics"] {
  if (!Object.values(usage).some((count) => count > 0)) return undefined;
  const { reasoningTokenCount, totalCost, ...tokens } = usage;
  return {
    ...tokens,
    ...(reasoningTokenCount ? { reasoningTokenCount } : {}),
    ...(totalCost ? { cost: totalCost } : {}),
  };
}
