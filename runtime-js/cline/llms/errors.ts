// Tells apart the ways in which a request to a model fails.

import { isRecord } from "../internal/values.ts";
import type { ErrorClass } from "../model-types.ts";

interface Facts {
  status?: number;
  /** The server's own name for the fault. */
  code?: string;
  /** Overrides what the status and the words suggest. */
  retryable?: boolean;
}

export class ProviderError extends Error implements Facts {
  override readonly name = "ProviderError";
  declare readonly status?: number;
  declare readonly code?: string;
  declare readonly retryable?: boolean;

  constructor(message: string, facts: Facts = {}) {
    super(message);
    Object.assign(this, facts);
  }
}

const MAX_MESSAGE_LENGTH = 1000;

/** The error in the body of a response, or in an event of a stream. */
export function serverError(body: unknown, status?: number): ProviderError {
  // Gemini wraps it in an array.
  const outer = Array.isArray(body) ? body[0] : body;
  const fault = isRecord(outer) ? (outer.error ?? outer) : outer;
  const { message, detail, code, type } = isRecord(fault) ? fault : ({} as Record<string, unknown>);
  const said = message ?? detail ?? fault ?? "";
  const text = (typeof said === "string" ? said : JSON.stringify(said)).trim();
  const parts = [status && `HTTP ${status}`, text.slice(0, MAX_MESSAGE_LENGTH)];
  return new ProviderError(parts.filter(Boolean).join(": ") || "the server reported an error", {
    status: status ?? (typeof code === "number" ? code : undefined),
    code: [code, type].find((each) => typeof each === "string"),
  });
}

export function classifyProviderError(error: unknown): ErrorClass {
  const { status, words } = evidence(error);
  if (status === 401 || status === 403 || /authentication_error|invalid_api_key/.test(words)) {
    return "auth";
  }
  // A limit on tokens a minute is worded much like a limit on a request's size.
  if (status === 429 || /rate.?limit|per.minute/i.test(words)) return "unknown";
  const isTooLong =
    /context.?(length|window|size|limit)|maximum context|(prompt|input) is too long|too many tokens|tokens? exceed|input token count.*exceeds/i;
  return (status ?? 400) < 500 && isTooLong.test(words) ? "context_window_exceeded" : "unknown";
}

export function isRetryableProviderError(error: unknown): boolean {
  if (error instanceof ProviderError && error.retryable !== undefined) return error.retryable;
  const { status, words } = evidence(error);
  // An empty account also gets a 429.
  if (classifyProviderError(error) !== "unknown" || /insufficient_quota/.test(words)) return false;
  if (status !== undefined) return [408, 409, 429].includes(status) || status >= 500;
  return /overloaded|rate.?limit|(api|server)_error|timed? ?out|ECONNRESET|fetch failed/i.test(
    words,
  );
}

/** What an error of ours, of a client library or of a server says, with its causes. */
function evidence(error: unknown, depth = 4): { status?: number; words: string } {
  if (!isRecord(error) || depth === 0) return { words: typeof error === "string" ? error : "" };
  const inner = evidence(error.error ?? error.cause, depth - 1);
  const statuses = [error.status, error.statusCode, error.code, inner.status];
  const words = [error.message, error.code, error.type, error.responseBody, inner.words];
  return {
    status: statuses.find((each): each is number => typeof each === "number" && each >= 400),
    words: words.filter((each) => typeof each === "string").join("\n"),
  };
}
