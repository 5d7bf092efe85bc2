// What passes between the agent loop and a model. Nothing here exists at run time.

import type { JsonSchema, MaybePromise, Metadata } from "./types.ts";

/** Who runs a tool that the loop only observes. */
export type ModelToolExecution = "client" | "provider";

export interface ToolCallPart {
  type: "tool-call";
  toolCallId: string;
  toolName: string;
  input: unknown;
  metadata?: unknown;
  execution?: ModelToolExecution;
}

export interface ToolResultPart {
  type: "tool-result";
  toolCallId: string;
  toolName: string;
  output: unknown;
  isError?: boolean;
  execution?: ModelToolExecution;
}

export type MessagePart =
  | { type: "text"; text: string }
  | { type: "reasoning"; text: string; redacted?: boolean; metadata?: unknown }
  | { type: "image"; image: string | Uint8Array | ArrayBuffer | URL; mediaType?: string }
  | { type: "file"; path: string; content: string }
  | { type: "media"; media: unknown }
  | ToolCallPart
  | ToolResultPart;

export interface TokenUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  reasoningTokenCount?: number;
}

export interface AgentUsage extends TokenUsage {
  totalCost?: number;
}

export interface AgentMessage {
  id: string;
  role: "user" | "assistant" | "tool";
  content: MessagePart[];
  createdAt: number;
  metadata?: Metadata;
  modelInfo?: { id: string; provider: string; family?: string };
  metrics?: TokenUsage & { cost?: number };
}

/** A tool as a model is shown it. */
export interface ToolDefinition {
  name: string;
  description: string;
  inputSchema: JsonSchema;
}

export interface AgentModelRequest {
  systemPrompt?: string;
  messages: readonly AgentMessage[];
  tools: readonly ToolDefinition[];
  /** Tools that the provider runs itself. */
  modelTools?: readonly unknown[];
  signal?: AbortSignal;
  options?: Metadata;
}

export type FinishReason =
  "stop" | "tool-calls" | "max-tokens" | "content-filter" | "aborted" | "error" | "unknown";

export type ErrorClass = "auth" | "context_window_exceeded" | "unknown";

/** Fragments are grouped by id, else by index. `input` beats `inputText`. */
export interface ToolCallDelta {
  type: "tool-call-delta";
  index?: number;
  toolCallId?: string;
  toolName?: string;
  /** A fragment that starts with `{` or `[` replaces the text so far; any other is appended. */
  inputText?: string;
  input?: unknown;
  metadata?: unknown;
  execution?: ModelToolExecution;
}

export interface Finish {
  type: "finish";
  reason: FinishReason;
  requestId?: string;
  error?: string;
  errorClass?: ErrorClass;
  /** Whether the same request may succeed later. If absent, the loop judges by `error`. */
  errorRetryable?: boolean;
}

export type AgentModelEvent =
  | { type: "text-delta"; text: string }
  | { type: "reasoning-delta"; text: string; redacted?: boolean; metadata?: unknown }
  | { type: "media"; media: unknown }
  | ToolCallDelta
  | (ToolResultPart & { input?: unknown; execution: ModelToolExecution })
  /** Each usage event adds to the earlier ones. */
  | { type: "usage"; usage: Partial<AgentUsage> }
  | Finish;

/** A stream that throws fails the run; only an error that comes as a `finish` is retried. */
export interface AgentModel {
  stream(request: AgentModelRequest): MaybePromise<AsyncIterable<AgentModelEvent>>;
}

export interface ProviderChoice {
  providerId: string;
  modelId: string;
  apiKey?: string;
  baseUrl?: string;
  headers?: Record<string, string>;
  options?: Metadata;
}
