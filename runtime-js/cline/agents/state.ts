// What an agent is made of, and where its conversation stands.

import { trimNonEmpty } from "../internal/text.ts";
import type { AgentMessage, AgentModel, ToolCallPart } from "../model-types.ts";
import type { AgentTool } from "../types.ts";
import { type Failure, ModelFailed } from "./errors.ts";
import { copyMessages, hookContext } from "./messages.ts";
import type {
  AgentEvent,
  AgentHooks,
  AgentOptions,
  Occurrence,
  RunStatus,
  Snapshot,
} from "./types.ts";
import { noUsage } from "./usage.ts";

/** What lasts as long as the agent does. */
export interface Equipment {
  readonly options: AgentOptions & { agentId: string; model: AgentModel };
  readonly tools: Map<string, AgentTool>;
  /** The configuration's, and then each plugin's. */
  readonly hooks: AgentHooks[];
  readonly listeners: Set<(event: AgentEvent) => void>;
}

export class Conversation {
  readonly agent: Equipment;
  readonly messages: AgentMessage[];
  runId: string | undefined;
  status: RunStatus = "idle";
  iteration = 0;
  pendingToolCalls: string[] = [];
  usage = noUsage();
  failure: Failure | undefined;

  constructor(agent: Equipment, messages: readonly AgentMessage[]) {
    this.agent = agent;
    this.messages = copyMessages(messages);
  }

  snapshot(): Snapshot {
    const { agentId, agentRole, parentAgentId, conversationId } = this.agent.options;
    return {
      agentId,
      agentRole,
      parentAgentId,
      conversationId: trimNonEmpty(conversationId),
      runId: this.runId,
      status: this.status,
      iteration: this.iteration,
      messages: copyMessages(this.messages),
      pendingToolCalls: [...this.pendingToolCalls],
      usage: { ...this.usage },
      lastError: this.failure?.message,
      lastErrorClass: this.failure?.kind,
    };
  }

  hooks<Name extends keyof AgentHooks>(name: Name): NonNullable<AgentHooks[Name]>[] {
    return this.agent.hooks.map((hooks) => hooks[name]).filter((hook) => hook != null);
  }

  async emit(occurrence: Occurrence): Promise<void> {
    const hooks = this.hooks("onEvent");
    // A snapshot copies the whole history, and there is an event for every few characters.
    if (hooks.length === 0 && this.agent.listeners.size === 0) return;
    const event = { ...occurrence, snapshot: this.snapshot() };
    for (const listener of this.agent.listeners) listener(event);
    for (const hook of hooks) await hook(event);
  }

  /** For a caller that does not wait, where a handler's throw would be an unhandled rejection. */
  post(occurrence: Occurrence): void {
    this.emit(occurrence).catch((error) => {
      this.agent.options.logger?.error?.(`A handler of ${occurrence.type} threw`, { error });
    });
  }

  async add(message: AgentMessage, position = this.messages.length): Promise<void> {
    this.messages.splice(position, 0, message);
    await this.emit({ type: "message-added", message });
  }
}

/** What the steps of one run share. */
export class RunState {
  readonly conversation: Conversation;
  readonly abort = new AbortController();
  /** Cuts short the request to the model that is under way, and nothing else. */
  steer: AbortController | undefined;
  /** Blocks from hooks and tools, waiting to become one message. */
  readonly context: string[] = [];
  /** As the provider counted them. */
  lastInputTokens: number | undefined;

  constructor(conversation: Conversation) {
    this.conversation = conversation;
  }

  get options(): Equipment["options"] {
    return this.conversation.agent.options;
  }

  addContext(source: string, text: string | undefined, call?: ToolCallPart): void {
    const context = trimNonEmpty(text);
    if (context) this.context.push(hookContext(source, context, call));
  }

  throwIfAborted(): void {
    this.abort.signal.throwIfAborted();
  }

  /** What to throw when the model's stream ends in an error or is aborted. */
  failed(fallback: string): Error {
    this.throwIfAborted();
    return new ModelFailed(this.conversation.failure?.message ?? fallback);
  }
}
