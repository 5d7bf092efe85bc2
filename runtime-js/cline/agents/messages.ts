// Making, copying and reading the messages of a conversation.

import { newId } from "../internal/id.ts";
import type { AgentMessage, MessagePart, ToolCallPart } from "../model-types.ts";

export function newMessage(
  role: AgentMessage["role"],
  content: MessagePart[],
  metadata?: AgentMessage["metadata"],
): AgentMessage {
  return { id: newId("msg"), role, content, createdAt: Date.now(), metadata };
}

/** Makes a user message that is not a prompt. `userRunSpan: 0` says that it starts no run. */
export function injectedMessage(text: string, metadata?: { displayRole: "system" }): AgentMessage {
  return newMessage("user", [{ type: "text", text }], { ...metadata, userRunSpan: 0 });
}

/**
 * Copies deeply enough that editing a part leaves the history alone. Inputs and outputs are shared.
 */
export function copyMessages(messages: readonly AgentMessage[]): AgentMessage[] {
  return messages.map(({ content, metadata, modelInfo, metrics, ...rest }) => ({
    ...rest,
    content: content.map((part) => ({ ...part })),
    metadata: metadata && { ...metadata },
    modelInfo: modelInfo && { ...modelInfo },
    metrics: metrics && { ...metrics },
  }));
}

export function textOf(message: AgentMessage | undefined): string {
  return (message?.content ?? []).map((part) => (part.type === "text" ? part.text : "")).join("");
}

export function toolCallsOf(message: AgentMessage | undefined): ToolCallPart[] {
  return (message?.content ?? []).filter((part) => part.type === "tool-call");
}

const ESCAPES: Record<string, string> = { _: "__", '"': "_q_", "<": "_lt_", ">": "_gt_" };

/** Wraps text for the model so that neither it nor a tool's name can close the wrapper. */
export function hookContext(source: string, text: string, call?: ToolCallPart): string {
  const quote = (value: string) => `"${value.replace(/[_"<>]/g, (char) => ESCAPES[char] ?? "")}"`;
  const about = call
    ? ` tool_name=${quote(call.toolName)} tool_call_id=${quote(call.toolCallId)}`
    : "";
  const body = text.replace(/<(\/?)hook_context/gi, "<\\$1hook_context");
  return `<hook_context source="${source}"${about}>\n${body}\n</hook_context>`;
}
