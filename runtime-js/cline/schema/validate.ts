// Runs a library's own validation, and reports its issues in one form.

import type { InputIssue, ToolSchema } from "../types.ts";
import type { StandardIssue, StandardProperties } from "./standard.ts";

type ZodResult =
  { success: true; data: unknown } | { success: false; error: { issues: StandardIssue[] } };

/** What every version and flavour of zod has in common. */
export interface ZodParsing {
  safeParse(input: unknown): ZodResult;
  safeParseAsync(input: unknown): Promise<ZodResult>;
}

/** Avoids zod's `~standard.validate`, which old versions lack and which runs async checks twice. */
export function zodParser(schema: ZodParsing): ToolSchema["parse"] {
  return async (input) => {
    const result = await schema.safeParseAsync(input);
    return result.success ? { value: result.data } : { issues: plainIssues(result.error.issues) };
  };
}

export function standardParser(standard: StandardProperties): ToolSchema["parse"] {
  const validate = standard.validate?.bind(standard);
  if (!validate) return undefined;
  return async (input) => {
    const { value, issues } = await validate(input);
    return issues ? { issues: plainIssues(issues) } : { value };
  };
}

/** Returns the parsed value, or throws the issues, laid out as zod's `prettifyError` does. */
export function validateWithZod(schema: ZodParsing, input: unknown): unknown {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const lines = plainIssues(result.error.issues)
    .sort((a, b) => a.path.length - b.path.length)
    .map(({ path, message }) => {
      const place = path.length > 0 ? `\n  \u2192 at ${path.map(accessor).join("")}` : "";
      return `\u2716 ${message}${place}`;
    });
  throw new Error(lines.join("\n"));
}

function accessor(key: string | number, position: number): string {
  if (typeof key === "number" || /[^\w$]/.test(key)) return `[${JSON.stringify(key)}]`;
  return position === 0 ? key : `.${key}`;
}

// This avoids `map`, because ArkType's issues and paths are subclasses of `Array`.
function plainIssues(issues: readonly StandardIssue[]): InputIssue[] {
  return Array.from(issues, ({ path, message }) => ({
    path: Array.from(path ?? [], (segment) => {
      const key = typeof segment === "object" ? segment.key : segment;
      return typeof key === "number" ? key : String(key);
    }),
    message,
  }));
}
