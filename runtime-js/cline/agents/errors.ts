// The ways in which a run ends early.

import { messageOf } from "../internal/values.ts";
import type { ErrorClass, Finish, Stop } from "./types.ts";

export class AgentRuntimeAbortError extends Error {
  override readonly name = "AgentRuntimeAbortError";
  readonly reason: unknown;

  constructor(reason?: unknown) {
    super(reason === undefined ? "Run aborted" : messageOf(reason));
    this.reason = reason;
  }
}

/** A hook asked for the run to end, which is no failure. */
export class Stopped extends Error {}

export function obeyStop(result: Stop | undefined): void {
  if (result?.stop) throw new Stopped(result.reason ?? "Run stopped by runtime control");
}

export class ContextWindowOverflowError extends Error {
  override readonly name = "ContextWindowOverflowError";

  constructor(circumstance: string, providerError: string | undefined) {
    const quoted = providerError?.trim() ? ` (provider reported: ${providerError.trim()})` : "";
    super(`The model's context window is too small for this request, ${circumstance}${quoted}`);
  }
}

/** What the loop knows of the last thing that went wrong. */
export interface Failure {
  message: string;
  kind?: ErrorClass;
  retryable?: boolean;
}

const TOO_LONG =
  /\bcontext ?(length|window|limit)\b|\bmaximum context\b|\btokens? exceeds?\b|\btoo many tokens\b|\b(input|prompt) is too long\b/i;
/** A quota is counted in tokens too. */
const QUOTA = /rate.?limit|per.?minute/i;

/** A model that a plugin wrote may give only the error's text. */
export function failureOf(finish: Finish, message: string): Failure {
  const overflowed = TOO_LONG.test(message) && !QUOTA.test(message);
  return {
    message,
    kind: finish.errorClass ?? (overflowed ? "context_window_exceeded" : "unknown"),
    retryable: finish.errorRetryable ?? /provider returned error/i.test(message),
  };
}
