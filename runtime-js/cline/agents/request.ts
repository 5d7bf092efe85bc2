// Puts together what the model is asked.

import { trimNonEmpty } from "../internal/text.ts";
import { isRecord } from "../internal/values.ts";
import type { AgentModelRequest } from "../model-types.ts";
import type { JsonSchema } from "../types.ts";
import { ContextWindowOverflowError, obeyStop } from "./errors.ts";
import { copyMessages, injectedMessage } from "./messages.ts";
import type { RunState } from "./state.ts";

type Options = AgentModelRequest["options"];

/** With `shrink`, throws `ContextWindowOverflowError` unless `prepareTurn` makes it smaller. */
export async function prepareRequest(run: RunState, shrink = false): Promise<AgentModelRequest> {
  const { conversation, options } = run;
  const steering = trimNonEmpty(await options.consumePendingUserMessage?.());
  if (steering) await conversation.add(injectedMessage(steering));

  let request: AgentModelRequest = {
    systemPrompt: options.systemPrompt,
    messages: copyMessages(conversation.messages),
    tools: Array.from(conversation.agent.tools.values(), (tool) => ({
      name: tool.name,
      description: tool.description as string,
      inputSchema: tool.inputSchema as JsonSchema,
    })),
    modelTools: options.modelTools,
    signal: run.abort.signal,
    options: mergeOptions(options.modelOptions, { metadata: requestLabels(run) }),
  };
  request = await prepareTurn(run, request, shrink);
  run.throwIfAborted();

  for (const hook of conversation.hooks("beforeModel")) {
    const result = await hook({ snapshot: conversation.snapshot(), request });
    run.throwIfAborted();
    obeyStop(result);
    request = {
      ...request,
      messages: result?.messages ? copyMessages(result.messages) : request.messages,
      tools: result?.tools ? [...result.tools] : request.tools,
      options: mergeOptions(request.options, result?.options),
    };
  }
  return request;
}

/** Merges the top level of the options, and the top level of their `metadata`. */
export function mergeOptions(base: Options, over: Options): Options {
  if (!base && !over) return undefined;
  const merged = { ...base, ...over };
  if (isRecord(base?.metadata) && isRecord(over?.metadata)) {
    merged.metadata = { ...base.metadata, ...over.metadata };
  }
  return merged;
}

const LABELS = [
  "distinctId",
  "clientName",
  "clientVersion",
  "clineCoreVersion",
  "sessionId",
  "agentId",
  "conversationId",
] as const;

function requestLabels({ options, conversation }: RunState): Record<string, unknown> {
  const given = LABELS.map((key) => [key, trimNonEmpty(options[key])]).filter(([, value]) => value);
  const { runId, iteration } = conversation;
  return { ...Object.fromEntries(given), runId, iteration };
}

async function prepareTurn(
  run: RunState,
  request: AgentModelRequest,
  shrink: boolean,
): Promise<AgentModelRequest> {
  const { conversation, options } = run;
  const prepared = await options.prepareTurn?.({
    agentId: options.agentId,
    conversationId: options.conversationId,
    parentAgentId: options.parentAgentId ?? null,
    iteration: conversation.iteration,
    messages: request.messages,
    systemPrompt: request.systemPrompt,
    tools: request.tools,
    model: { id: options.messageModelInfo?.id, provider: options.messageModelInfo?.provider },
    signal: request.signal,
    overflowRecovery: shrink || undefined,
    previousRequestInputTokens: run.lastInputTokens,
    emitStatusNotice: (message, metadata) =>
      conversation.post({ type: "status-notice", message, metadata }),
  });
  const messages = prepared?.messages ? copyMessages(prepared.messages) : request.messages;
  if (shrink && JSON.stringify(messages).length >= JSON.stringify(request.messages).length) {
    throw new ContextWindowOverflowError(
      "and nothing in it could be compacted; send less, or choose a larger model",
      conversation.failure?.message,
    );
  }
  return { ...request, messages, systemPrompt: prepared?.systemPrompt ?? request.systemPrompt };
}
