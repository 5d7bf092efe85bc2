// Reads the calls of Cline's own tools. A hook gets the input as the model wrote it, in any of the
// forms that Cline accepts, or in none of them.

/** The command lines that a call would run. */
export function commandsOf(toolName: string, input: unknown): string[] {
  return toolName === "run_commands" ? commandsIn(input) : [];
}

function commandsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (Array.isArray(value)) return value.flatMap(commandsIn);
  if (typeof value !== "object" || value === null) return [];
  const { commands, command, args, cmd } = value as Record<string, unknown>;
  const line = [...commandsIn(command), ...commandsIn(args)].join(" ");
  return [...commandsIn(commands), line, ...commandsIn(cmd)];
}

/** The files that an edit would change. Some models edit with `editor`, and others with `apply_patch`. */
export function filesChangedBy(toolName: string, input: unknown): string[] {
  if (toolName === "editor") return [text(Object(input).path)];
  if (toolName !== "apply_patch") return [];
  const patch = text(input) || text(Object(input).input);
  const headers = patch.matchAll(/^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.*)/gm);
  return Array.from(headers, (header) => text(header[1]));
}

function text(value: unknown): string {
  return typeof value === "string" ? value.trim() : "";
}
