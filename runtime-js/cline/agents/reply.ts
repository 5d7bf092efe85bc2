// Sends one request to the model, and follows its stream to the end.

import { newId } from "../internal/id.ts";
import type {
  AgentMessage,
  AgentModelEvent,
  AgentModelRequest,
  Finish,
  FinishReason,
} from "../model-types.ts";
import { MessageDraft } from "./draft.ts";
import { failureOf, obeyStop } from "./errors.ts";
import { newMessage } from "./messages.ts";
import { mergeOptions } from "./request.ts";
import type { RunState } from "./state.ts";
import type { BareEvent } from "./types.ts";
import { addUsage, metricsOf, noUsage } from "./usage.ts";

export interface Reply {
  message: AgentMessage;
  reason: FinishReason;
  /** Whether a message from the user cut the stream short. */
  interrupted: boolean;
  /** Whether the provider ran tools of its own, which a repeated request would run again. */
  hadEffects: boolean;
}

/** `tool-call-delta` only tells a slow stream from a silent one. */
const PROGRESS_INTERVAL_MS = 1000;

/** Steering that arrives while `prepare` runs interrupts the reply too. */
export async function askModel(
  run: RunState,
  prepare: () => AgentModelRequest | Promise<AgentModelRequest>,
): Promise<Reply> {
  run.steer = new AbortController();
  try {
    return await new ReplyReader(run, run.steer.signal).complete(await prepare());
  } finally {
    run.steer = undefined;
  }
}

export async function recordReply({ conversation }: RunState, reply: Reply): Promise<void> {
  const { message, reason: finishReason } = reply;
  await conversation.add(message);
  const { iteration } = conversation;
  await conversation.emit({ type: "assistant-message", iteration, message, finishReason });
}

class ReplyReader {
  readonly #run: RunState;
  readonly #steered: AbortSignal;
  readonly #draft = new MessageDraft();
  #usage = noUsage();
  #finish: Finish | undefined;
  #lastProgress = 0;

  constructor(run: RunState, steered: AbortSignal) {
    this.#run = run;
    this.#steered = steered;
  }

  async complete(request: AgentModelRequest): Promise<Reply> {
    const run = this.#run;
    const { conversation, options } = run;
    run.throwIfAborted();
    for await (const event of this.#stream(request)) {
      if (this.#steered.aborted) break;
      run.throwIfAborted();
      const bareEvent = this.#take(event);
      if (bareEvent) await conversation.emit(bareEvent);
    }
    run.throwIfAborted();

    const interrupted = this.#steered.aborted;
    const reason = interrupted ? "stop" : (this.#finish?.reason ?? "unknown");
    const message = this.#draft.finish(interrupted);
    const metrics = metricsOf(this.#usage);
    if (metrics) message.metrics = metrics;
    if (options.messageModelInfo) message.modelInfo = { ...options.messageModelInfo };

    const requestId = this.#finish?.requestId;
    for (const hook of conversation.hooks("afterModel")) {
      const about = { assistantMessage: message, finishReason: reason };
      const snapshot = conversation.snapshot();
      obeyStop(await hook({ snapshot, ...about, ...(requestId ? { requestId } : {}) }));
    }
    return { message, reason, interrupted, hadEffects: this.#draft.providerToolCalls.size > 0 };
  }

  /** This is a generator so that it catches only the model's errors, and never a hook's. */
  async *#stream(request: AgentModelRequest): AsyncIterable<AgentModelEvent> {
    const { options, abort } = this.#run;
    const metadata = { modelRequestId: newId("model_request", 21) };
    try {
      yield* await options.model.stream({
        ...request,
        options: mergeOptions(request.options, { metadata }),
        signal: AbortSignal.any([this.#steered, abort.signal]),
      });
    } catch (error) {
      if (!this.#steered.aborted || abort.signal.aborted) throw error;
    }
  }

  /** Adds `event` to the reply, and gives what there is to announce. */
  #take(event: AgentModelEvent): BareEvent | undefined {
    const { conversation } = this.#run;
    const { iteration } = conversation;
    const draft = this.#draft;
    switch (event.type) {
      case "text-delta": {
        const { text } = event;
        draft.addText(text);
        return { type: "assistant-text-delta", iteration, text, accumulatedText: draft.text };
      }
      case "reasoning-delta": {
        const delta = { text: event.text, redacted: event.redacted, metadata: event.metadata };
        draft.addReasoning(delta);
        const accumulatedText = draft.reasoning;
        return { type: "assistant-reasoning-delta", iteration, ...delta, accumulatedText };
      }
      case "media":
        draft.addMedia(event.media);
        return { type: "assistant-media", iteration, media: event.media };
      case "tool-call-delta": {
        const { execution, input, metadata } = event;
        if (execution) {
          const { toolCallId = newId("model_tool"), toolName = "tool" } = event;
          const providerCall = { toolCallId, toolName, execution, input };
          draft.providerToolCalls.set(toolCallId, providerCall);
          const toolCall = { type: "tool-call", ...providerCall, metadata } as const;
          return { type: "tool-started", iteration, toolCall };
        }
        draft.addToCall(event);
        if (Date.now() - this.#lastProgress < PROGRESS_INTERVAL_MS) return undefined;
        this.#lastProgress = Date.now();
        return { type: "tool-call-delta", iteration };
      }
      case "tool-result": {
        const { toolCallId, toolName, execution, output, isError } = event;
        const { input = draft.providerToolCalls.get(toolCallId)?.input } = event;
        const call = { toolCallId, toolName, execution };
        draft.providerToolCalls.set(toolCallId, { ...call, input, output, isError });
        const message = newMessage("tool", [{ type: "tool-result", ...call, output, isError }]);
        const toolCall = { type: "tool-call", ...call, input } as const;
        return { type: "tool-finished", iteration, toolCall, message };
      }
      case "usage":
        this.#run.lastInputTokens = event.usage.inputTokens || this.#run.lastInputTokens;
        this.#usage = addUsage(this.#usage, event.usage);
        conversation.usage = addUsage(conversation.usage, event.usage);
        return { type: "usage-updated", usage: { ...conversation.usage } };
      case "finish":
        this.#finish = event;
        if (event.error) conversation.failure = failureOf(event, event.error);
        return undefined;
    }
  }
}
