// A session's messages, as they are stored and as the model is shown them.

import { newMessage } from "../agents/messages.ts";
import { fromProviderMessages, shorten, toProviderMessages } from "../llms/index.ts";
import type { AgentMessage, MessagePart } from "../model-types.ts";
import { formatUserInputBlock } from "../shared/user-input.ts";
import type { Prompt, StoredMessage } from "./types.ts";

const WRAPPED = /^<user_input mode="\w+">(.*)<\/user_input>$/s;

export function promptMessage({ prompt, mode, userImages, userFiles }: Prompt, cwd: string) {
  const { readFileSync } = process.getBuiltinModule("node:fs");
  const { resolve } = process.getBuiltinModule("node:path");
  const files = (userFiles ?? []).map((file) => resolve(cwd, file));
  return newMessage("user", [
    { type: "text", text: formatUserInputBlock(prompt, mode) },
    ...(userImages ?? []).map((image) => ({ type: "image", image }) as const),
    ...files.map((path) => ({ type: "file", path, content: readFileSync(path, "utf8") }) as const),
  ]);
}

export function toStored(messages: readonly AgentMessage[]): StoredMessage[] {
  return messages.flatMap((message) => {
    const { id, createdAt: ts, metadata, modelInfo, metrics } = message;
    const labels = { id, ts, metadata, modelInfo, metrics };
    return toProviderMessages([message]).map((stored) => ({ ...stored, ...labels }));
  });
}

export function fromStored(messages: readonly StoredMessage[]): AgentMessage[] {
  return messages.flatMap(({ id, ts, metadata, modelInfo, metrics, ...message }) =>
    fromProviderMessages([message]).map(({ role, content }, index) => ({
      ...newMessage(role, content, metadata),
      ...(id && index === 0 && { id }),
      ...(ts && { createdAt: ts }),
      modelInfo,
      metrics,
    })),
  );
}

/** Unwraps prompts, and cuts the middle out of long tool results. */
export function forModel(messages: readonly AgentMessage[]): AgentMessage[] {
  const shown = (part: MessagePart): MessagePart =>
    part.type === "text" ? { ...part, text: WRAPPED.exec(part.text)?.[1] ?? part.text } : part;
  return shorten(messages.map((message) => ({ ...message, content: message.content.map(shown) })));
}
