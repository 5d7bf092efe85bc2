// The ways in which a run ends early.

import { messageOf } from "../internal/values.ts";
import { classifyMessage } from "../llms/errors.ts";
import type { ErrorClass, Finish } from "../model-types.ts";
import type { Stop } from "./types.ts";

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

export class OutOfTurns extends Error {
  constructor(maxIterations: number) {
    super(`Agent runtime exceeded maxIterations (${maxIterations})`);
  }
}

export class ContextWindowOverflowError extends Error {
  override readonly name = "ContextWindowOverflowError";

  constructor(circumstance: string, providerError: string | undefined) {
    const quoted = providerError?.trim() ? ` (provider reported: ${providerError.trim()})` : "";
    super(`The model's context window is too small for this request, ${circumstance}${quoted}`);
  }
}

/** The last thing that went wrong in a run. */
export interface Failure {
  message: string;
  kind?: ErrorClass;
  retryable?: boolean;
}

/** Ends a run because the model's stream failed, as the conversation's `failure` records. */
export class ModelFailed extends Error {}

/** Takes what the model said of its failure, and infers the rest from the message. */
export function failureOf(finish: Finish, message: string): Failure {
  const inferred = classifyMessage(message);
  return {
    message,
    kind: finish.errorClass ?? inferred.kind,
    retryable: finish.errorRetryable ?? inferred.retryable,
  };
}
