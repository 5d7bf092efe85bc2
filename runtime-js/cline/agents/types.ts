// The agent loop's contract: options, hooks and events. Nothing here exists at run time.

import type {
  AgentMessage,
  AgentModel,
  AgentModelRequest,
  AgentUsage,
  ErrorClass,
  FinishReason,
  ProviderChoice,
  ToolCallPart,
  ToolDefinition,
} from "../model-types.ts";
import type { AgentTool, BasicLogger, MaybePromise, Metadata } from "../types.ts";

export type RunStatus = "idle" | "running" | "completed" | "aborted" | "failed";

export interface Snapshot {
  agentId: string;
  agentRole?: string;
  parentAgentId?: string | null;
  conversationId?: string;
  runId?: string;
  status: RunStatus;
  iteration: number;
  messages: readonly AgentMessage[];
  pendingToolCalls: readonly string[];
  usage: AgentUsage;
  lastError?: string;
  lastErrorClass?: ErrorClass;
}

export interface RunResult {
  agentId: string;
  agentRole?: string;
  runId: string;
  status: "completed" | "aborted" | "failed";
  iterations: number;
  outputText: string;
  messages: readonly AgentMessage[];
  usage: AgentUsage;
  error?: Error;
}

/** An event, before it is given its snapshot. */
export type BareEvent =
  | { type: "run-started" }
  | { type: "run-finished"; result: RunResult }
  | { type: "run-failed"; error: Error; errorClass?: ErrorClass }
  | { type: "message-added"; message: AgentMessage }
  | { type: "usage-updated"; usage: AgentUsage }
  | { type: "status-notice"; message: string; metadata?: Metadata }
  | ({ iteration: number } & (
      | { type: "turn-started" }
      | { type: "turn-finished"; toolCallCount: number }
      | { type: "assistant-text-delta"; text: string; accumulatedText: string }
      | {
          type: "assistant-reasoning-delta";
          text: string;
          accumulatedText: string;
          redacted?: boolean;
          metadata?: unknown;
        }
      | { type: "assistant-media"; media: unknown }
      | { type: "assistant-message"; message: AgentMessage; finishReason: FinishReason }
      | { type: "tool-call-delta" }
      | { type: "tool-started"; toolCall: ToolCallPart }
      | { type: "tool-updated"; toolCall: ToolCallPart; update: unknown }
      | { type: "tool-finished"; toolCall: ToolCallPart; message: AgentMessage }
    ));

export type AgentEvent = BareEvent & { snapshot: Snapshot };

export interface ToolPolicy {
  enabled?: boolean;
  autoApprove?: boolean;
}

export interface ToolResult {
  output: unknown;
  isError?: boolean;
  metadata?: Metadata;
}

export interface Stop {
  stop?: boolean;
  reason?: string;
}

type Hook<Input, Result> = (
  context: Input & { snapshot: Snapshot },
) => MaybePromise<Result | undefined>;

export interface ToolHookInput {
  tool: AgentTool;
  toolCall: ToolCallPart;
  input: unknown;
}

export interface AgentHooks {
  beforeRun?: Hook<unknown, Stop & { appendContext?: string }>;
  beforeModel?: Hook<
    { request: AgentModelRequest },
    Stop & Partial<Pick<AgentModelRequest, "messages" | "tools" | "options">>
  >;
  afterModel?: Hook<
    { assistantMessage: AgentMessage; finishReason: FinishReason; requestId?: string },
    Stop
  >;
  beforeTool?: Hook<
    ToolHookInput,
    Stop & { skip?: boolean; input?: unknown; policy?: ToolPolicy; appendContext?: string }
  >;
  afterTool?: Hook<
    ToolHookInput & { result: ToolResult; startedAt: Date; endedAt: Date; durationMs: number },
    Stop & { result?: ToolResult; appendContext?: string }
  >;
  afterRun?: Hook<{ result: RunResult }, unknown>;
  onEvent?: (event: AgentEvent) => unknown;
}

/** Unlike an `AgentPlugin`, this returns what it adds. */
export interface RuntimePlugin {
  name: string;
  setup?(context: {
    agentId: string;
    agentRole?: string;
    systemPrompt?: string;
  }): MaybePromise<{ tools?: readonly AgentTool[]; hooks?: AgentHooks } | undefined>;
}

export interface ApprovalRequest {
  sessionId: string;
  agentId: string;
  conversationId: string;
  iteration: number;
  toolCallId: string;
  toolName: string;
  input: unknown;
  policy: ToolPolicy;
}

export interface TurnContext {
  agentId: string;
  conversationId?: string;
  parentAgentId?: string | null;
  iteration: number;
  messages: readonly AgentMessage[];
  systemPrompt?: string;
  tools: readonly ToolDefinition[];
  model: { id?: string; provider?: string };
  signal?: AbortSignal;
  /** The last request was too large for the model, so this one has to be smaller. */
  overflowRecovery?: boolean;
  previousRequestInputTokens?: number;
  emitStatusNotice(message: string, metadata?: Metadata): void;
}

export interface AgentOptions {
  sessionId?: string;
  agentId?: string;
  conversationId?: string;
  parentAgentId?: string | null;
  agentRole?: string;
  distinctId?: string;
  clientName?: string;
  clientVersion?: string;
  clineCoreVersion?: string;
  systemPrompt?: string;
  /** This is copied to each of the model's messages. */
  messageModelInfo?: AgentMessage["modelInfo"];
  modelOptions?: Metadata;
  modelTools?: readonly unknown[];
  tools?: readonly AgentTool[];
  hooks?: AgentHooks;
  plugins?: readonly RuntimePlugin[];
  logger?: BasicLogger;
  initialMessages?: readonly AgentMessage[];
  maxIterations?: number;
  completionPolicy?: { requireCompletionTool?: boolean; completionGuard?(): string | undefined };
  toolExecution?: "sequential" | "parallel";
  /** The key is a tool's name, or `"*"` for the defaults. */
  toolPolicies?: Record<string, ToolPolicy>;
  toolContextMetadata?: Metadata;
  requestToolApproval?(
    request: ApprovalRequest,
  ): MaybePromise<{ approved: boolean; reason?: string }>;
  /** Changes what one request holds, and never the history. */
  prepareTurn?(
    context: TurnContext,
  ): MaybePromise<{ messages?: readonly AgentMessage[]; systemPrompt?: string } | undefined>;
  consumePendingUserMessage?(): MaybePromise<string | undefined>;
}

export type AgentConfig = AgentOptions & ({ model: AgentModel } | ProviderChoice);

export type RunInput = string | AgentMessage | readonly AgentMessage[];
