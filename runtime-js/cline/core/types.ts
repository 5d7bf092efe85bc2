// What `ClineCore` takes and gives. Nothing here exists at run time.

import type { AgentHooks, AgentOptions } from "../agents/types.ts";
import type { Message } from "../llms/index.ts";
import type { AgentMessage, ProviderChoice } from "../model-types.ts";
import type { Executors } from "../tools/executors.ts";
import type { AgentPlugin, AgentTool, BasicLogger } from "../types.ts";

type Policies = AgentOptions["toolPolicies"];

export interface Capabilities {
  requestToolApproval?: AgentOptions["requestToolApproval"];
  toolExecutors?: Partial<Executors>;
}

export interface CoreOptions {
  backendMode?: string;
  clientName?: string;
  capabilities?: Capabilities;
  toolPolicies?: Policies;
  logger?: BasicLogger;
  fetch?: typeof fetch;
}

/** These may be given in `config` or in `localRuntime`. */
interface LocalRuntime {
  hooks?: AgentHooks;
  extraTools?: AgentTool[];
  extensions?: AgentPlugin[];
  logger?: BasicLogger;
  pluginPaths?: string[];
}

export interface SessionConfig extends ProviderChoice, LocalRuntime {
  sessionId?: string;
  cwd?: string;
  workspaceRoot?: string;
  systemPrompt?: string;
  mode?: string;
  enableTools?: boolean;
  maxIterations?: number;
  toolPolicies?: Policies;
  temperature?: number;
  maxTokensPerTurn?: number;
  thinking?: boolean;
  reasoningEffort?: string;
  thinkingBudgetTokens?: number;
}

export interface Prompt {
  prompt: string;
  mode?: string;
  /** Each image is a `data:` URL. */
  userImages?: string[];
  userFiles?: string[];
}

export interface StartInput extends Partial<Omit<Prompt, "mode">> {
  config: SessionConfig;
  localRuntime?: LocalRuntime;
  source?: string;
  interactive?: boolean;
  sessionMetadata?: Record<string, unknown>;
  initialMessages?: StoredMessage[];
  capabilities?: Capabilities;
  toolPolicies?: Policies;
}

export type StoredMessage = Message &
  Partial<Pick<AgentMessage, "id" | "metadata" | "modelInfo" | "metrics">> & { ts?: number };

export interface SessionRecord {
  sessionId: string;
  source: string;
  pid: number;
  status: "idle" | "running" | "pending" | "completed" | "failed" | "cancelled";
  startedAt: string;
  updatedAt: string;
  endedAt: string | null;
  exitCode: number | null;
  interactive: boolean;
  provider: string;
  model: string;
  cwd: string;
  workspaceRoot: string;
  enableTools: boolean;
  enableSpawn: false;
  enableTeams: false;
  isSubagent: false;
  /** The session's first prompt. */
  prompt?: string;
  metadata: Record<string, unknown>;
  messagesPath: string;
}

export interface ToolCallRecord {
  id: string;
  name: string;
  input: unknown;
  output: unknown;
  error?: string;
  durationMs: number;
  startedAt: Date;
  endedAt: Date;
}

export interface TurnResult {
  /** The model's last text, or the error's message if the turn failed. */
  text: string;
  finishReason: "completed" | "aborted" | "error";
  usage: object;
  messages: StoredMessage[];
  toolCalls: ToolCallRecord[];
  iterations: number;
  model: { id: string; provider: string };
  startedAt: Date;
  endedAt: Date;
  durationMs: number;
}

export interface CoreEvent {
  type: "status" | "agent_event" | "chunk" | "ended";
  payload: { sessionId: string } & Record<string, unknown>;
}
