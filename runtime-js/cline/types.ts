// The plugin contract as types. Nothing here exists at run time.

export type Capability =
  | "hooks"
  | "tools"
  | "commands"
  | "rules"
  | "skills"
  | "messageBuilders"
  | "providers"
  | "automationEvents"
  | "mcp";

export type HookName =
  "beforeRun" | "beforeModel" | "afterModel" | "beforeTool" | "afterTool" | "afterRun" | "onEvent";

export type JsonSchema = Record<string, unknown>;

export type Metadata = Record<string, unknown>;

export type MaybePromise<T> = T | Promise<T>;

export interface PluginManifest {
  capabilities: Capability[];
  /** When not empty, the plugin applies only to sessions with one of these providers. */
  providerIds?: string[];
  /** When not empty, the plugin applies only to sessions with one of these models. */
  modelIds?: string[];
  paths?: string[];
}

export interface AgentPlugin {
  name: string;
  manifest: PluginManifest;
  setup?(api: PluginApi, context: SetupContext): MaybePromise<void>;
  hooks?: PluginHooks;
  /** Only `ContributionRegistry` honours this; a loaded plugin runs regardless. */
  disabled?: boolean;
}

export type PluginHooks = Partial<Record<HookName, (payload: unknown) => unknown>>;

export interface PluginApi {
  registerTool(tool: AgentTool): void;
  registerCommand(command: PluginCommand): void;
  registerRule(rule: PluginRule): void;
  registerMessageBuilder(builder: MessageBuilder): void;
  registerProvider(provider: PluginProvider): void;
  registerAutomationEventType(eventType: AutomationEventType): void;
  registerMcpServer(server: McpServer): void;
}

export interface SetupContext {
  session?: { sessionId?: string };
  client?: {
    name: string;
    version?: string;
    platform?: string;
    platformVersion?: string;
    isMultiRoot?: boolean;
  };
  user?: { distinctId?: string; accountId?: string; email?: string; organizationId?: string };
  workspaceInfo?: WorkspaceInfo;
  cwd?: string;
  emitEvent?(name: string, payload?: unknown): void;
  onDispose?(cleanup: () => unknown): void;
  logger?: BasicLogger;
  telemetry?: unknown;
  /** Present only for a plugin with the `automationEvents` capability. */
  automation?: { ingestEvent(event: unknown): MaybePromise<void> };
}

export interface WorkspaceInfo {
  rootPath: string;
  hint?: string;
  associatedRemoteUrls?: string[];
  latestGitCommitHash?: string;
  latestGitBranchName?: string;
}

export interface BasicLogger {
  debug(message: string, metadata?: Metadata): void;
  log(message: string, metadata?: Metadata): void;
  error?(message: string, metadata?: Metadata): void;
}

export interface AgentTool {
  name: string;
  description?: string;
  /** JSON Schema, or a schema made with a library such as zod. */
  inputSchema?: unknown;
  execute(input: unknown, context: ToolContext): unknown;
  timeoutMs?: number;
  retryable?: boolean;
  maxRetries?: number;
  lifecycle?: { completesRun?: boolean };
  executionMode?: "sequential" | "parallel";
  successContext?: string;
  resultPolicy?: "cache-oversized";
  policyDependencies?: string[];
}

export interface ToolContext {
  sessionId?: string;
  agentId?: string;
  conversationId?: string;
  runId?: string;
  iteration?: number;
  toolCallId?: string;
  snapshot?: unknown;
  metadata?: Metadata;
  cwd?: string;
  signal?: AbortSignal;
  emitUpdate?(update: unknown): void;
  emitEvent?(name: string, payload?: unknown): void;
}

export type CommandResult = string | { reply?: string; submitPrompt?: string };

export interface PluginCommand {
  name: string;
  description?: string;
  handler?(input: string): MaybePromise<CommandResult>;
}

export interface PluginRule {
  id: string;
  content: string | (() => MaybePromise<string>);
  source?: string;
  whenToolAvailable?: string;
}

export interface MessageBuilder {
  name: string;
  build(messages: unknown[]): MaybePromise<unknown[]>;
}

export interface PluginProvider {
  name: string;
  description?: string;
  metadata?: Metadata;
}

export interface AutomationEventType {
  eventType: string;
  source: string;
  description?: string;
  attributesSchema?: JsonSchema;
  payloadSchema?: JsonSchema;
  examples?: Record<string, unknown>[];
  metadata?: Metadata;
}

export type McpTransport =
  | { type: "stdio"; command: string; args?: string[]; cwd?: string; env?: Record<string, string> }
  | { type: "sse" | "streamableHttp"; url: string; headers?: Record<string, string> };

export interface McpServer {
  name: string;
  transport: McpTransport;
  env?: Record<string, string | { fromEnv?: string; value?: string; required?: boolean }>;
  metadata?: Metadata;
}

/** One reason why a schema rejects an input. */
export interface InputIssue {
  path: (string | number)[];
  message: string;
}

export type ParseResult = { value: unknown } | { issues: InputIssue[] };

export interface ToolSchema {
  /** What the model is shown. */
  json: JsonSchema;
  /** The library's own validation, which applies defaults. Plain JSON Schema has none. */
  parse?: (input: unknown) => Promise<ParseResult>;
  /** Why Cline would not get the same `json` from this schema. */
  flaw?: SchemaFlaw;
}

/** `Flaw` in `crates/base/src/protocol/facts.rs` says what each means. */
export type SchemaFlaw = "library" | "unwrapped" | "unrepresentable";
