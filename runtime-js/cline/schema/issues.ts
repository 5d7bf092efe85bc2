import type { InputIssue } from "../types.ts";

/** Says in one line why a schema rejects an input. */
export function describeIssues(issues: InputIssue[]): string {
  return issues
    .map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message))
    .join("; ");
}
