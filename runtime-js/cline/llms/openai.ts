// OpenAI's chat completions, and the many servers that imitate them.

import { safeJsonParse } from "../internal/text.ts";
import type { AgentModelEvent, AgentUsage, FinishReason } from "../model-types.ts";
import { type Content, isLink, signedFieldsOf, type Turn, turnsOf } from "./conversation.ts";
import { callEvents, type PendingCall, usageEvent } from "./reply.ts";
import { type Protocol, parseEvent } from "./transport.ts";
import type { StreamContext, StreamRequest } from "./types.ts";

type Maybe<Fields> = { [Key in keyof Fields]?: Fields[Key] | null };

type CallFragment = Maybe<{
  index: number;
  id: string;
  function: Maybe<{ name: string; arguments: string | object }>;
  extra_content: { google?: { thought_signature?: string } };
}>;

/** OpenRouter's record of reasoning, which some models must be given back. */
type Detail = { type?: string; index?: number; text?: string; summary?: string };

type Usage = Maybe<{
  prompt_tokens: number;
  completion_tokens: number;
  prompt_tokens_details: Maybe<{ cached_tokens: number; cache_write_tokens: number }>;
  completion_tokens_details: Maybe<{ reasoning_tokens: number }>;
  cost: unknown;
}>;

type Delta = Maybe<{
  content: string | { type: string; text?: string }[];
  refusal: unknown;
  reasoning_content: string;
  reasoning: string;
  reasoning_details: Detail[];
  tool_calls: CallFragment[];
}>;

type Chunk = Maybe<{ choices: Maybe<{ delta: Delta; finish_reason: string }>[]; usage: Usage }>;

/** These providers refuse a message with a field that they do not know. */
const STRICT = ["cerebras", "groq", "mistral", "openai-native"];

export const openAi: Protocol = {
  path: "/chat/completions",
  headers: (key): Record<string, string> => (key ? { authorization: `Bearer ${key}` } : {}),
  body,
  read,
};

function body(request: StreamRequest, { model, provider }: StreamContext): object {
  const { systemPrompt, tools = [], reasoning } = request;
  const functions = tools.map(({ name, description, inputSchema }) => ({
    type: "function",
    function: { name, description, parameters: inputSchema },
  }));
  const isStrict = STRICT.includes(provider.id);
  const cachesOnRequest = provider.id === "openrouter" && model.id.startsWith("anthropic/");
  return {
    model: model.id,
    messages: [
      ...(systemPrompt ? [{ role: "system", content: systemPrompt }] : []),
      ...turnsOf(request.messages, model).flatMap((turn) => messagesOf(turn, isStrict)),
    ],
    tools: functions.length > 0 ? functions : undefined,
    [provider.id === "openai-native" ? "max_completion_tokens" : "max_tokens"]: request.maxTokens,
    temperature: request.temperature,
    reasoning_effort: reasoning?.enabled === false ? undefined : reasoning?.effort,
    cache_control: cachesOnRequest ? { type: "ephemeral" } : undefined,
    stream: true,
    // Mistral reports usage unasked.
    stream_options: provider.id === "mistral" ? undefined : { include_usage: true },
  };
}

function messagesOf(turn: Turn, isStrict: boolean): object[] {
  if (turn.role === "user") return [userMessage(turn.content)];
  const textOf = (type: string) =>
    turn.parts.map((part) => (part.type === type && "text" in part ? part.text : "")).join("");
  const calls = turn.parts
    .filter((part) => part.type === "tool-call")
    .map((call) => {
      const { signature } = signedFieldsOf(call);
      return {
        id: call.toolCallId,
        type: "function",
        function: { name: call.toolName, arguments: JSON.stringify(call.input ?? {}) },
        extra_content: signature && { google: { thought_signature: signature } },
      };
    });
  const details = turn.parts
    .flatMap(
      (part) => (part.type === "reasoning" && (signedFieldsOf(part).details as Detail[])) || [],
    )
    .filter((detail) => detail.type?.startsWith("reasoning."));
  // A tool's message can hold only text.
  const images = turn.answers.flatMap((answer) => answer.images);
  return [
    {
      role: "assistant",
      content: textOf("text") || null,
      reasoning_content: (!isStrict && textOf("reasoning")) || undefined,
      reasoning_details: details.length > 0 ? details : undefined,
      tool_calls: calls.length > 0 ? calls : undefined,
    },
    ...turn.answers.map(({ id, text }) => ({ role: "tool", tool_call_id: id, content: text })),
    ...(images.length > 0 ? [userMessage(images)] : []),
  ];
}

function userMessage(content: Content[]): object {
  const [first] = content;
  if (content.length === 1 && first?.type === "text") return { role: "user", content: first.text };
  const parts = content.map((part) => {
    if (part.type === "text") return part;
    const url = isLink(part) ? part.data : `data:${part.mediaType};base64,${part.data}`;
    return { type: "image_url", image_url: { url } };
  });
  return { role: "user", content: parts };
}

async function* read(
  events: AsyncIterable<string>,
  { model }: StreamContext,
): AsyncGenerator<AgentModelEvent, FinishReason | undefined> {
  const calls: (PendingCall & { index?: number | null })[] = [];
  const details: Detail[] = [];
  let ending: string | undefined;
  let usage: Usage | undefined;
  let hasRefused = false;
  // A delta may end between the two halves of an emoji.
  let halfPair = "";
  for await (const data of events) {
    if (data === "[DONE]") {
      ending ??= "";
      break;
    }
    const chunk = parseEvent<Chunk>(data);
    const choice = chunk.choices?.[0];
    usage = chunk.usage ?? usage;
    ending = choice?.finish_reason || ending;
    const delta = choice?.delta ?? {};
    const thought = delta.reasoning_content || delta.reasoning;
    if (thought) yield { type: "reasoning-delta", text: thought };
    const refusal = typeof delta.refusal === "string" ? delta.refusal : "";
    hasRefused ||= refusal !== "";
    const whole = halfPair + textOf(delta.content) + refusal;
    halfPair = /[\ud800-\udbff]$/.exec(whole.slice(-1))?.[0] ?? "";
    const text = whole.slice(0, whole.length - halfPair.length);
    if (text) yield { type: "text-delta", text };
    for (const detail of delta.reasoning_details ?? []) addDetail(details, detail);
    for (const fragment of delta.tool_calls ?? []) addFragment(calls, fragment);
  }
  if (usage) yield usageEvent(usageOf(usage), model);
  if (ending === undefined || ending === "error") return undefined;

  const reason = hasRefused ? "content-filter" : reasonOf(ending, calls.length > 0);
  if (details.length > 0) yield { type: "reasoning-delta", text: "", metadata: { details } };
  yield* callEvents(calls, reason);
  return reason;
}

function textOf(content: Delta["content"]): string {
  return Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");
}

/** Some servers give no index, some give every call the same one, and some repeat the id. */
function addFragment(
  calls: (PendingCall & { index?: number | null })[],
  { index, id, function: part, extra_content }: CallFragment,
): void {
  let call = calls.findLast((each) => typeof index !== "number" || each.index === index);
  const isAnother = (last: PendingCall) =>
    id && last.id && id !== last.id ? true : !!part?.arguments && !!safeJsonParse(last.text);
  if (!call || (part?.name && isAnother(call))) {
    call = { index, id: "", name: "", text: "" };
    calls.push(call);
  }
  call.id ||= id ?? "";
  call.name ||= part?.name ?? "";
  const text = part?.arguments ?? "";
  call.text += typeof text === "string" ? text : JSON.stringify(text);
  call.signature ??= extra_content?.google?.thought_signature;
}

function addDetail(details: Detail[], piece: Detail): void {
  const last = details.at(-1);
  const field = piece.type === "reasoning.summary" ? "summary" : "text";
  const continues = last?.type === piece.type && last?.index === piece.index;
  if (last && continues && piece.type !== "reasoning.encrypted") {
    Object.assign(last, piece, { [field]: (last[field] ?? "") + (piece[field] ?? "") });
  } else {
    details.push(piece);
  }
}

function reasonOf(ending: string, hasCalls: boolean): FinishReason {
  if (ending === "length") return "max-tokens";
  if (ending === "content_filter") return "content-filter";
  if (hasCalls) return "tool-calls";
  return ending === "stop" ? "stop" : "unknown";
}

function usageOf(usage: Usage): AgentUsage {
  const reasoning = usage.completion_tokens_details?.reasoning_tokens || undefined;
  const written = usage.completion_tokens ?? 0;
  return {
    inputTokens: usage.prompt_tokens ?? 0,
    // Most servers count the reasoning in the completion; xAI does not.
    outputTokens: reasoning && reasoning <= written ? written - reasoning : written,
    cacheReadTokens: usage.prompt_tokens_details?.cached_tokens ?? 0,
    cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens ?? 0,
    reasoningTokenCount: reasoning,
    totalCost: typeof usage.cost === "number" ? usage.cost : undefined,
  };
}
