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
  BareEvent,
  RunStatus,
  Snapshot,
} from "./types.ts";
import { noUsage } from "./usage.ts";

/** The parts of an agent that outlast its conversations. */
export interface AgentParts {
  readonly options: AgentOptions & { agentId: string; model: AgentModel };
  readonly tools: Map<string, AgentTool>;
  /** The configuration's hooks come first, and then each plugin's. */
  readonly hooks: AgentHooks[];
  readonly listeners: Set<(event: AgentEvent) => void>;
}

export class Conversation {
  readonly agent: AgentParts;
  readonly messages: AgentMessage[];
  runId: string | undefined;
  status: RunStatus = "idle";
  iteration = 0;
  pendingToolCalls: string[] = [];
  usage = noUsage();
  failure: Failure | undefined;

  constructor(agent: AgentParts, messages: readonly AgentMessage[]) {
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

  async emit(bareEvent: BareEvent): Promise<void> {
    const hooks = this.hooks("onEvent");
    // A snapshot copies the whole history, and there is an event for every few characters.
    if (hooks.length === 0 && this.agent.listeners.size === 0) return;
    const event = { ...bareEvent, snapshot: this.snapshot() };
    for (const listener of this.agent.listeners) listener(event);
    for (const hook of hooks) await hook(event);
  }

  /**
   * Emits without waiting. A handler's error is logged, as it would otherwise be an unhandled
   * rejection.
   */
  post(bareEvent: BareEvent): void {
    this.emit(bareEvent).catch((error) => {
      this.agent.options.logger?.error?.(`A handler of ${bareEvent.type} threw`, { error });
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
  /** Context from hooks and tools, which is waiting to be added as one message. */
  readonly context: string[] = [];
  /** The size of the last request, as the provider counted it. */
  lastInputTokens: number | undefined;

  constructor(conversation: Conversation) {
    this.conversation = conversation;
  }

  get options(): AgentParts["options"] {
    return this.conversation.agent.options;
  }

  addContext(source: string, text: string | undefined, call?: ToolCallPart): void {
    const context = trimNonEmpty(text);
    if (context) this.context.push(hookContext(source, context, call));
  }

  throwIfAborted(): void {
    this.abort.signal.throwIfAborted();
  }

  /** Makes the error for a model's stream that has failed or been aborted. */
  failed(fallback: string): Error {
    this.throwIfAborted();
    return new ModelFailed(this.conversation.failure?.message ?? fallback);
  }
}
