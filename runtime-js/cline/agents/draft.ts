// Assembles an assistant's message from the fragments that a model streams.

import { newId } from "../internal/id.ts";
import { safeJsonParse } from "../internal/text.ts";
import { isRecord } from "../internal/values.ts";
import type {
  AgentMessage,
  MessagePart,
  ModelToolExecution,
  ToolCallDelta,
  ToolCallPart,
} from "../model-types.ts";
import { newMessage } from "./messages.ts";

type Reasoning = Extract<MessagePart, { type: "reasoning" }>;

interface PartialCall {
  type: "partial-call";
  toolCallId: string;
  toolName?: string;
  text: string;
  input?: unknown;
  metadata?: unknown;
}

/** A tool that the provider ran. It is noted in the message's metadata, and is never run here. */
export interface ProviderToolCall {
  toolCallId: string;
  toolName: string;
  execution: ModelToolExecution;
  input?: unknown;
  output?: unknown;
  isError?: boolean;
}

export class MessageDraft {
  text = "";
  reasoning = "";
  readonly providerToolCalls = new Map<string, ProviderToolCall>();
  readonly #parts: (MessagePart | PartialCall)[] = [];
  readonly #calls = new Map<string | number, PartialCall>();
  #unlabelledCalls = 0;

  addText(text: string): void {
    this.text += text;
    const last = this.#parts.at(-1);
    if (last?.type === "text") last.text += text;
    else this.#parts.push({ type: "text", text });
  }

  addReasoning({ text, redacted, metadata }: Omit<Reasoning, "type">): void {
    this.reasoning += text;
    const last = this.#parts.at(-1);
    if (last?.type !== "reasoning") {
      this.#parts.push({ type: "reasoning", text, redacted, metadata });
      return;
    }
    last.text += text;
    last.redacted = redacted ?? last.redacted;
    last.metadata = metadata ?? last.metadata;
  }

  addMedia(media: unknown): void {
    this.#parts.push({ type: "media", media });
  }

  addToCall(delta: ToolCallDelta): void {
    const key = delta.toolCallId ?? delta.index ?? this.#unlabelledCalls++;
    let call = this.#calls.get(key);
    if (!call) {
      call = { type: "partial-call", toolCallId: delta.toolCallId ?? newId("tool"), text: "" };
      this.#calls.set(key, call);
      this.#parts.push(call);
    }
    call.toolName = delta.toolName || call.toolName;
    if (delta.input !== undefined) call.input = delta.input;
    if (delta.metadata !== undefined) call.metadata = overlay(call.metadata, delta.metadata);
    // Some providers send the whole text so far each time.
    const fragment = delta.inputText ?? "";
    call.text = opensJson(fragment) ? fragment : call.text + fragment;
  }

  /**
   * Makes the message. If the reply was `interrupted`, its tool calls and reasoning are dropped.
   */
  finish(interrupted: boolean): AgentMessage {
    const content: MessagePart[] = [];
    const invalid: object[] = [];
    for (const part of this.#parts) {
      if (interrupted && (part.type === "partial-call" || part.type === "reasoning")) continue;
      const complete = part.type === "partial-call" ? completeCall(part, invalid) : part;
      if (complete) content.push(complete);
    }
    const metadata = {
      ...(invalid.length > 0 && { invalidToolCalls: invalid }),
      ...(this.providerToolCalls.size > 0 && {
        modelToolActivities: [...this.providerToolCalls.values()],
      }),
    };
    return newMessage("assistant", content, Object.keys(metadata).length ? metadata : undefined);
  }
}

/**
 * Adds a malformed call to `invalid`. It is returned too if it has a name, so the model gets an
 * answer.
 */
function completeCall(partial: PartialCall, invalid: object[]): ToolCallPart | undefined {
  const { toolCallId, toolName, text: rawInputText, metadata } = partial;
  const blank = rawInputText.trim() === "";
  if (!toolName) {
    invalid.push({ toolCallId, input: blank ? {} : { rawInputText }, reason: "missing_name" });
    return undefined;
  }
  const call = { type: "tool-call", toolCallId, toolName, input: {}, metadata } as const;
  if (partial.input !== undefined) return { ...call, input: partial.input };
  const input = blank ? {} : safeJsonParse(rawInputText.trim());
  if (input !== undefined) return { ...call, input };

  const parseError = opensJson(rawInputText)
    ? "The arguments are not well-formed JSON. Check the brackets, and the escapes in strings."
    : "The arguments are not a JSON object or array.";
  invalid.push({
    toolCallId,
    toolName,
    input: { rawInputText, parseError },
    reason: "invalid_arguments",
  });
  const inputParseError = `Tool call ${toolName} emitted invalid JSON arguments: ${parseError}`;
  return { ...call, metadata: overlay(metadata, { inputParseError, rawInputText }) };
}

function opensJson(text: string): boolean {
  return /^\s*[{[]/.test(text);
}

function overlay(base: unknown, over: unknown): unknown {
  return isRecord(base) && isRecord(over) ? { ...base, ...over } : over;
}
