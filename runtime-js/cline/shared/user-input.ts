// The tags that Cline puts around what the user sent. Hooks and message builders meet them.

export function formatUserInputBlock(input: string, mode = "act"): string {
  return `<user_input mode="${mode}">${input}</user_input>`;
}

export function formatUserCommandBlock(input: string, slash: string): string {
  return `<user_command slash="${slash}">${input}</user_command>`;
}

export function formatFileContentBlock(path: string, content: string): string {
  return `<file_content path="${path}">\n${content}\n</file_content>`;
}

export function parseUserInputMode(text?: string): string | undefined {
  return /<user_input\b[^>]*\bmode="(act|plan|yolo)"/.exec(text ?? "")?.[1];
}

export function parseUserCommandEnvelope(
  text?: string,
): { slash: string; content: string } | undefined {
  const envelope = /^\s*<user_command\b([^>]*)>(.*)<\/user_command>\s*$/s;
  const [, attributes = "", content = ""] = envelope.exec(text ?? "") ?? [];
  const slash = /\bslash="([^"]*)"/.exec(attributes)?.[1]?.trim();
  return slash ? { slash, content: content.trim() } : undefined;
}

/** Removes the tags, and keeps what is between them. */
export function xmlTagsRemoval(text?: string, tag?: string): string {
  if (!text?.trim()) return "";
  return tag ? text.replace(element(tag), "$1") : text;
}

export function normalizeUserInput(text = ""): string {
  const unwrap = (wrapped: string, tag: string) => {
    const bare = xmlTagsRemoval(wrapped, tag);
    // A text that was cut short has only the opening tag.
    return (bare === wrapped ? wrapped.replace(new RegExp(`<${tag}[^>]*>`, "g"), "") : bare).trim();
  };
  return unwrap(unwrap(text ?? "", "user_input"), "user_command");
}

export function stripModeNotices(text?: string): string {
  return (text ?? "").replace(element("mode_notice"), "").trim();
}

/** Recovers the text as the user typed it. */
export function formatDisplayUserInput(text?: string): string {
  const words = stripModeNotices(normalizeUserInput(text));
  const command = parseUserCommandEnvelope(text);
  return command ? `/${command.slash} ${words}`.trim() : words;
}

function element(tag: string): RegExp {
  return new RegExp(`<${tag}\\b[^>]*>(.*?)</${tag}>`, "gs");
}
