// `Agent`, as plugins see it.

import { newId } from "../internal/id.ts";
import { createAgentModel } from "../llms/index.ts";
import type { AgentMessage, AgentModel, ProviderChoice } from "../model-types.ts";
import type { AgentTool } from "../types.ts";
import { AgentRuntimeAbortError } from "./errors.ts";
import { runAgent } from "./loop.ts";
import { type AgentParts, Conversation, RunState } from "./state.ts";
import type {
  AgentConfig,
  AgentEvent,
  AgentHooks,
  AgentOptions,
  RunInput,
  RunResult,
  Snapshot,
} from "./types.ts";

export class AgentRuntime {
  readonly #agent: AgentParts;
  #conversation: Conversation;
  #partsAdded: Promise<void> | undefined;
  #run: RunState | undefined;

  constructor(config: AgentConfig) {
    const options = { ...withModel(config), agentId: config.agentId ?? newId("agent") };
    this.#agent = { options, tools: new Map(), hooks: [], listeners: new Set() };
    this.#conversation = new Conversation(this.#agent, config.initialMessages ?? []);
  }

  /** A run that fails resolves too, with the status `failed`. */
  async run(input?: RunInput): Promise<RunResult> {
    this.#partsAdded ??= this.#addParts();
    await this.#partsAdded;
    if (this.#conversation.status === "running") {
      throw new Error("Agent runtime is already running");
    }
    const run = new RunState(this.#conversation);
    this.#run = run;
    try {
      return await runAgent(run, input);
    } finally {
      // A handler of the run's last event may have started the next.
      if (this.#run === run) this.#run = undefined;
    }
  }

  continue(input?: RunInput): Promise<RunResult> {
    return this.run(input);
  }

  /** Cuts short the model's reply, so that `consumePendingUserMessage` is asked. Tools go on. */
  notifyPendingUserMessage(): void {
    this.#run?.steer?.abort();
  }

  abort(reason?: unknown): void {
    const run = this.#run;
    if (!run || run.abort.signal.aborted) return;
    const error =
      reason instanceof AgentRuntimeAbortError ? reason : new AgentRuntimeAbortError(reason);
    run.conversation.failure = { ...run.conversation.failure, message: error.message };
    run.abort.abort(error);
  }

  subscribe(listener: (event: AgentEvent) => void): () => void {
    this.#agent.listeners.add(listener);
    return () => void this.#agent.listeners.delete(listener);
  }

  /**
   * Replaces the history. A run that is under way is aborted, and ends with the history that it
   * had.
   */
  restore(messages: readonly AgentMessage[]): void {
    this.abort("Agent state restored");
    this.#conversation = new Conversation(this.#agent, messages);
  }

  snapshot(): Snapshot {
    return this.#conversation.snapshot();
  }

  async #addParts(): Promise<void> {
    const { options, tools, hooks } = this.#agent;
    const take = (part: { tools?: readonly AgentTool[]; hooks?: AgentHooks } | undefined) => {
      for (const tool of part?.tools ?? []) tools.set(tool.name, tool);
      if (part?.hooks) hooks.push(part.hooks);
    };
    take(options);
    const { agentId, agentRole, systemPrompt } = options;
    for (const plugin of options.plugins ?? []) {
      take(await plugin.setup?.({ agentId, agentRole, systemPrompt }));
    }
  }
}

function withModel(config: AgentConfig): AgentOptions & { model: AgentModel } {
  if ("model" in config && config.model !== undefined) return config;
  const { providerId, modelId, apiKey, baseUrl, headers, options } = config as ProviderChoice;
  if (typeof providerId !== "string") {
    throw new TypeError("an agent needs a `model`, or else a `providerId` and a `modelId`");
  }
  const { logger, messageModelInfo = { id: modelId, provider: providerId } } = config;
  const model = createAgentModel({
    providerId,
    modelId,
    apiKey,
    baseUrl,
    headers,
    options,
    logger,
  });
  return { ...config, model, messageModelInfo };
}

export function createAgentRuntime(config: AgentConfig): AgentRuntime {
  return new AgentRuntime(config);
}
