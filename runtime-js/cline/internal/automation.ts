import type { AutomationEventType } from "../types.ts";
import { describe, isRecord } from "./values.ts";

/** Checks what was given to `registerAutomationEventType`, and returns a trimmed copy. */
export function normalizeAutomationEventType(input: unknown): AutomationEventType {
  if (!isRecord(input)) {
    throw new Error(`registerAutomationEventType takes an object, but got ${describe(input)}`);
  }
  const { examples, metadata } = input as Partial<AutomationEventType>;
  return {
    ...input,
    eventType: requiredText(input, "eventType"),
    source: requiredText(input, "source"),
    examples: examples ? [...examples] : undefined,
    metadata: metadata ? { ...metadata } : undefined,
  };
}

function requiredText(input: Record<string, unknown>, field: string): string {
  const value = input[field];
  if (typeof value === "string" && value.trim()) return value.trim();
  throw new Error(
    `registerAutomationEventType needs text as \`${field}\`, but got ${describe(value)}`,
  );
}
