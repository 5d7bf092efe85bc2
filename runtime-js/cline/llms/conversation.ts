// A history in the form that both protocols need: each tool call answered at once, and nothing but
// text and images.

import { bigIntAsText, isRecord } from "../internal/values.ts";
import type { AgentMessage, MessagePart, ToolCallPart, ToolResultPart } from "../model-types.ts";
import type { ModelDefinition, Signed } from "./types.ts";

export interface Image {
  type: "image";
  /** The data is in base 64, or is an http(s) URL. */
  data: string;
  mediaType: string;
}

export type Content = { type: "text"; text: string } | Image;

export interface ToolAnswer {
  id: string;
  text: string;
  images: Image[];
  isError: boolean;
}

export type AssistantPart = Extract<MessagePart, { type: "text" | "reasoning" | "tool-call" }>;

export type Turn =
  | { role: "user"; content: Content[] }
  | {
      role: "assistant";
      parts: AssistantPart[];
      /** There is one answer for each tool call among the parts. */
      answers: ToolAnswer[];
    };

/**
 * A hook or a message builder may have dropped a call or its result, and servers refuse one
 * without the other. A result that is left over becomes the user's text.
 */
export function turnsOf(messages: readonly AgentMessage[], model: ModelDefinition): Turn[] {
  const seesImages = model.capabilities?.includes("images") ?? true;
  const turns: Turn[] = [];
  let open = new Map<string, ToolAnswer>();
  for (const { role, content } of messages) {
    if (role === "assistant") {
      const parts = content.filter(isAssistantPart);
      if (!parts.some((part) => part.type !== "reasoning")) continue;
      const answers = parts.filter((part) => part.type === "tool-call").map(unanswered);
      open = new Map(answers.map((answer) => [answer.id, answer]));
      turns.push({ role, parts, answers });
      continue;
    }
    const said: Content[] = [];
    for (const part of content) {
      if (part.type !== "tool-result") {
        said.push(...contentOf(part, seesImages));
        continue;
      }
      const [answer, slot] = [answerOf(part, seesImages), open.get(part.toolCallId)];
      open.delete(part.toolCallId);
      if (slot) Object.assign(slot, answer);
      else said.push(text(`Result of ${part.toolName}:\n${answer.text}`), ...answer.images);
    }
    if (said.length > 0) turns.push({ role: "user", content: said });
  }
  return turns;
}

export function signedFieldsOf(part: { metadata?: unknown }): Signed {
  return isRecord(part.metadata) ? part.metadata : {};
}

export function imageOf({ image, mediaType }: Extract<MessagePart, { type: "image" }>): Image {
  const isBytes = image instanceof Uint8Array || image instanceof ArrayBuffer;
  const data = isBytes ? Buffer.from(new Uint8Array(image)).toString("base64") : String(image);
  const [prefix = "", declared] = /^data:([^;,]+);base64,/.exec(data) ?? [];
  return {
    type: "image",
    data: data.slice(prefix.length),
    mediaType: declared ?? mediaType ?? "image/png",
  };
}

export function isLink({ data }: Image): boolean {
  return /^https?:/.test(data);
}

/** Whether a part of a tool's output is an image, as Cline's tools or an MCP server gives one. */
export function isImageBlock(
  value: unknown,
): value is { data: string; mediaType?: string; mimeType?: string } {
  return isRecord(value) && value.type === "image" && typeof value.data === "string";
}

function isAssistantPart(part: MessagePart): part is AssistantPart {
  if (part.type === "text") return part.text.trim() !== "";
  return part.type === "reasoning" || (part.type === "tool-call" && !part.execution);
}

function unanswered({ toolCallId }: ToolCallPart): ToolAnswer {
  return { id: toolCallId, text: "This call has no result.", images: [], isError: true };
}

function text(text: string): Content {
  return { type: "text", text };
}

const IMAGE_PLACEHOLDER = "[an image, which this model cannot see]";

function contentOf(part: MessagePart, seesImages: boolean): Content[] {
  switch (part.type) {
    case "text":
      return part.text.trim() ? [text(part.text)] : [];
    case "file":
      return [
        text(`<file_content path=${JSON.stringify(part.path)}>\n${part.content}\n</file_content>`),
      ];
    case "image":
      return [seesImages ? imageOf(part) : text(IMAGE_PLACEHOLDER)];
    default:
      return [];
  }
}

function answerOf(
  { toolCallId, output, isError }: ToolResultPart,
  seesImages: boolean,
): ToolAnswer {
  const images: Image[] = [];
  const takeImage = (_: string, value: unknown) => {
    if (!isImageBlock(value)) return bigIntAsText(value);
    if (!seesImages) return IMAGE_PLACEHOLDER;
    const mediaType = value.mediaType ?? value.mimeType;
    return `[image ${images.push(imageOf({ type: "image", image: value.data, mediaType }))}]`;
  };
  const text = typeof output === "string" ? output : JSON.stringify(output ?? null, takeImage);
  return { id: toolCallId, text, images, isError: isError === true };
}
