// Small functions and constants that `@cline/shared` exports.

import { newId } from "../internal/id.ts";
import { safeJsonParse, truncateStr } from "../internal/text.ts";
import { messageOf } from "../internal/values.ts";

export const REASONING_EFFORT_RATIOS = {
  none: 0,
  minimal: 0.1,
  low: 0.2,
  medium: 0.5,
  high: 0.8,
  xhigh: 0.95,
  max: 1,
};
export const REASONING_LEVELS = Object.keys(REASONING_EFFORT_RATIOS);
export const SESSION_STATUS_VALUES = [
  "idle",
  "running",
  "pending",
  "completed",
  "failed",
  "cancelled",
];
export const SUPPORTED_IMAGE_MEDIA_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
export const AUTH_ERROR_PATTERNS = [
  "401",
  "403",
  "unauthorized",
  "forbidden",
  "invalid token",
  "expired token",
  "authentication",
];

export function createSessionId(prefix = "", suffix = ""): string {
  return newId(`${prefix}${Date.now()}`, 5) + suffix;
}

export function getErrorCode(error: unknown): string {
  const { code } = Object(error);
  return typeof code === "string" ? code : "";
}

export function isLikelyAuthError(error: unknown): boolean {
  const text = messageOf(error).toLowerCase();
  return AUTH_ERROR_PATTERNS.some((pattern) => text.includes(pattern));
}

export function serializeAbortReason(reason: unknown): unknown {
  return reason instanceof Error ? { name: reason.name, message: reason.message } : reason;
}

export function maskSecret(secret: string): string {
  return secret.length > 8 ? `${secret.slice(0, 4)}...${secret.slice(-4)}` : "****";
}

export function sanitizeFileName(name: string): string {
  return name.toLowerCase().replace(/[^\w.-]+/g, "_");
}

export function sanitizeSurrogates(text: string): string {
  return text.toWellFormed();
}

/** Returns the path unchanged, since clinch runs only on systems with POSIX separators. */
export function toPosixSeparators(path: string): string {
  return path;
}

/** A text that is too long is cut at its first `separator`. */
export function truncateSplit(text = "", separator = "/", limit = 100): string {
  if (text.length <= limit) return text;
  const head = text.split(separator, 1)[0]?.trim();
  return head ? `${head.slice(0, limit - 1)}\u2026` : truncateStr(text, limit);
}

/** Shows the two largest units, as in "3h 12m". */
export function formatUptime(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const counts = [seconds / 86_400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60];
  const parts = counts.map((count, unit) => Math.floor(count) + "dhms".charAt(unit));
  const first = counts.findIndex((count) => count >= 1);
  return parts.slice(first).slice(0, 2).join(" ");
}

export function formatHumanReadableDate(text?: string): string {
  if (!text) return "(unknown-date)";
  return Number.isNaN(Date.parse(text)) ? text : new Date(text).toLocaleString("en-US");
}

/** The signature is not checked. */
export function decodeJwtPayload(token?: string): unknown {
  const parts = token?.trim().split(".") ?? [];
  if (parts.length !== 3) return null;
  return safeJsonParse(Buffer.from(parts[1] ?? "", "base64url").toString()) ?? null;
}

export function getDefaultShell(platform: string): string {
  return platform === "win32" ? "powershell" : "/bin/bash";
}

type Capable = { capabilities?: string[] };

export function modelHasCapability(
  { capabilities }: Capable,
  capability: string,
  { assumeWhenUnspecified = false } = {},
): boolean {
  return capabilities?.length ? capabilities.includes(capability) : assumeWhenUnspecified;
}

export function modelSupportsImageInput(model: Capable): boolean {
  return modelHasCapability(model, "images", { assumeWhenUnspecified: true });
}

export function modelSupportsToolCalling(model: Capable): boolean {
  return modelHasCapability(model, "tools", { assumeWhenUnspecified: true });
}
