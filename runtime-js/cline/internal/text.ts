// Small helpers for text and JSON.

import constants from "../constants.json";
import { bigIntAsText } from "./values.ts";

/** Takes a number of characters, not the text. */
export function estimateTokens(characters: number): number {
  return Math.max(1, Math.ceil(characters / constants.CHARS_PER_TOKEN));
}

export function stripUtf8Bom(text: string): string {
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}

/** The ellipsis counts towards `limit`. */
export function truncateStr(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit - 1)}\u2026`;
}

export function trimNonEmpty(text: string | null | undefined): string | undefined {
  return text?.trim() || undefined;
}

export function safeJsonParse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** As in Cline, any object met a second time is `"[Circular]"`, whether or not it is in a cycle. */
export function safeJsonStringify(value: unknown): string {
  const met = new Set<object>();
  const replace = (_key: string, item: unknown) => {
    if (typeof item !== "object" || item === null) return bigIntAsText(item);
    if (met.has(item)) return "[Circular]";
    met.add(item);
    return item;
  };
  try {
    return JSON.stringify(value, replace) ?? "null";
  } catch {
    // A getter or a `toJSON` threw.
    return String(value);
  }
}

/** Counts a fixed number of tokens for each image, whatever its size. */
export function estimateRequestInputTokens(request: {
  systemPrompt?: string;
  messages: unknown;
  tools?: unknown;
}): number {
  const { systemPrompt, messages, tools } = request;
  let images = 0;
  const json = JSON.stringify({ systemPrompt, messages, tools }, (_, value) => {
    const field = value?.type === "image" && ["data", "image"].find((name) => name in value);
    if (!field) return bigIntAsText(value);
    images += 1;
    return { ...value, [field]: "" };
  });
  return estimateTokens(json.length) + images * constants.ESTIMATED_TOKENS_PER_IMAGE;
}
