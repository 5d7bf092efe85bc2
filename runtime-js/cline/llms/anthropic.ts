// Anthropic's Messages API.

import { isRecord } from "../internal/values.ts";
import type { AgentModelEvent, AgentUsage, FinishReason } from "../model-types.ts";
import {
  type AssistantPart,
  type Content,
  isLink,
  signedFieldsOf,
  type Turn,
  turnsOf,
} from "./conversation.ts";
import { callEvents, type PendingCall, usageEvent } from "./reply.ts";
import { type Protocol, parseEvent } from "./transport.ts";
import type { StreamContext, StreamRequest } from "./types.ts";

/** A content block, or a change to one. */
interface Block {
  type: string;
  id?: string;
  name?: string;
  text?: string;
  thinking?: string;
  signature?: string;
  partial_json?: string;
  stop_reason?: string | null;
  [field: string]: unknown;
}

type Usage = Record<string, number | null | undefined>;

interface Event {
  type: string;
  index: number;
  message?: { usage?: Usage };
  content_block?: Block;
  delta?: Block;
  usage?: Usage;
}

/** `max_tokens` is required, and every model allows this many. */
const DEFAULT_MAX_TOKENS = 8192;
const BUDGETS: Record<string, number> = { minimal: 1024, low: 2048, medium: 8192, high: 16_384 };
const REASONS: Record<string, FinishReason> = {
  end_turn: "stop",
  stop_sequence: "stop",
  pause_turn: "stop",
  tool_use: "tool-calls",
  max_tokens: "max-tokens",
  model_context_window_exceeded: "max-tokens",
  refusal: "content-filter",
};

export const anthropic: Protocol = {
  path: "/messages",
  headers: (key) => ({ "anthropic-version": "2023-06-01", ...(key && { "x-api-key": key }) }),
  body,
  read,
};

function body(request: StreamRequest, { model }: StreamContext): object {
  const tools = (request.tools ?? []).map(({ name, description, inputSchema }) => ({
    name,
    description,
    input_schema: { type: "object", ...inputSchema },
  }));
  const messages = messagesOf(turnsOf(request.messages, model));
  // This marker has the whole request cached for the next turn.
  const last = messages.at(-1);
  if (last?.role === "user") {
    Object.assign(last.content.at(-1) ?? {}, { cache_control: { type: "ephemeral" } });
  }
  return {
    model: model.id,
    system: request.systemPrompt || undefined,
    messages,
    tools: tools.length > 0 ? tools : undefined,
    ...effortOf(request, model.id),
    stream: true,
  };
}

/** A model that thinks takes no temperature. */
function effortOf(request: StreamRequest, modelId: string): object {
  const { reasoning = {}, temperature, maxTokens = DEFAULT_MAX_TOKENS } = request;
  const { effort, budgetTokens, enabled = Boolean(effort || budgetTokens) } = reasoning;
  if (!enabled) return { max_tokens: maxTokens, temperature };
  // From Claude 4.6 on, a model decides for itself how long to think.
  if (/^claude-[a-z]+-(4-[6-9]|[5-9])/.test(modelId)) {
    return {
      max_tokens: maxTokens,
      thinking: { type: "adaptive", display: "summarized" },
      output_config: effort && { effort: effort === "minimal" ? "low" : effort },
    };
  }
  const budget = Math.max(1024, budgetTokens ?? BUDGETS[effort ?? "medium"] ?? 24_576);
  return {
    // The thinking budget counts towards `max_tokens`.
    max_tokens: maxTokens > budget ? maxTokens : maxTokens + budget,
    thinking: { type: "enabled", budget_tokens: budget },
  };
}

function messagesOf(turns: Turn[]): { role: string; content: Block[] }[] {
  const messages: { role: string; content: Block[] }[] = [];
  const add = (role: string, content: Block[]) => {
    const last = messages.at(-1);
    if (last?.role === role) last.content.push(...content);
    else if (content.length > 0) messages.push({ role, content });
  };
  for (const turn of turns) {
    if (turn.role === "user") {
      add("user", turn.content.map(contentBlock));
      continue;
    }
    add("assistant", turn.parts.flatMap(assistantBlocks));
    const results = turn.answers.map(({ id, text, images, isError }) => ({
      type: "tool_result",
      tool_use_id: callId(id),
      content: images.length > 0 ? [{ type: "text", text }, ...images.map(contentBlock)] : text,
      is_error: isError || undefined,
    }));
    add("user", results);
  }
  return messages;
}

function contentBlock(content: Content): Block {
  if (content.type === "text") return { type: "text", text: content.text };
  const source = isLink(content)
    ? { type: "url", url: content.data }
    : { type: "base64", media_type: content.mediaType, data: content.data };
  return { type: "image", source };
}

function assistantBlocks(part: AssistantPart): Block[] {
  if (part.type === "text") return [{ type: "text", text: part.text }];
  if (part.type === "tool-call") {
    const input = isRecord(part.input) ? part.input : {};
    return [{ type: "tool_use", id: callId(part.toolCallId), name: part.toolName, input }];
  }
  // Reasoning that the server did not sign would be refused.
  const { details, signature, redactedData } = signedFieldsOf(part);
  if (Array.isArray(details)) return details.filter(isThinking);
  if (redactedData) return [{ type: "redacted_thinking", data: redactedData }];
  return signature ? [{ type: "thinking", thinking: part.text, signature }] : [];
}

function isThinking(block: Block): boolean {
  return block.type === "thinking" || block.type === "redacted_thinking";
}

/** A history may hold the ids of another provider. */
function callId(id: string): string {
  return id.replace(/[^\w-]/g, "_");
}

async function* read(
  events: AsyncIterable<string>,
  { model }: StreamContext,
): AsyncGenerator<AgentModelEvent, FinishReason | undefined> {
  const blocks = new Map<number, Block>();
  const calls: PendingCall[] = [];
  const usage: Usage = {};
  // The loop joins neighbouring blocks of reasoning, but each has a signature of its own.
  let thoughts: Block[] = [];
  let reason: FinishReason | undefined;
  for await (const data of events) {
    const event = parseEvent<Event>(data);
    if (event.type === "message_stop") break;
    for (const [name, count] of Object.entries(event.message?.usage ?? event.usage ?? {})) {
      usage[name] = count ?? usage[name];
    }
    if (event.content_block) blocks.set(event.index, { ...event.content_block });
    const block = blocks.get(event.index);
    const change = event.content_block ?? event.delta;
    if (change?.stop_reason) reason = REASONS[change.stop_reason] ?? "unknown";
    if (change?.text) yield { type: "text-delta", text: change.text };
    if (change?.thinking) yield { type: "reasoning-delta", text: change.thinking };
    if (!block) continue;

    for (const field of ["thinking", "signature", "partial_json"] as const) {
      if (event.delta?.[field]) block[field] = (block[field] ?? "") + event.delta[field];
    }
    if (event.type !== "content_block_stop") continue;
    if (block.type === "tool_use") {
      calls.push({ id: block.id ?? "", name: block.name ?? "", text: block.partial_json ?? "" });
    } else if (isThinking(block)) {
      thoughts = [...thoughts, block];
      const metadata = { signature: block.signature, details: thoughts };
      yield { type: "reasoning-delta", text: "", metadata };
    } else {
      thoughts = [];
    }
  }
  if (Object.keys(usage).length > 0) yield usageEvent(usageOf(usage), model);
  if (reason) yield* callEvents(calls, reason);
  return reason;
}

function usageOf(usage: Usage): AgentUsage {
  const cacheReadTokens = usage.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = usage.cache_creation_input_tokens ?? 0;
  return {
    inputTokens: (usage.input_tokens ?? 0) + cacheReadTokens + cacheWriteTokens,
    outputTokens: usage.output_tokens ?? 0,
    cacheReadTokens,
    cacheWriteTokens,
  };
}
