// Repairs tool input in which a model has sent an array or an object as a string of JSON.

import { safeJsonParse } from "./text.ts";
import { isRecord } from "./values.ts";

/** Parses such strings wherever `schema` admits what they hold. `value` is left as it was. */
export function repairInput(value: unknown, schema: unknown): unknown {
  if (!isRecord(schema)) return value;
  const parsed = typeof value === "string" ? parseIfAdmitted(value, schema) : value;
  if (Array.isArray(parsed)) {
    return parsed.map((item) => repairInput(item, schema.items));
  }
  const { properties } = schema;
  if (!isRecord(parsed) || !isRecord(properties)) return parsed;
  return Object.fromEntries(
    Object.entries(parsed).map(([name, field]) => [name, repairInput(field, properties[name])]),
  );
}

function parseIfAdmitted(text: string, schema: object): unknown {
  const json = text.trim();
  const type = json.startsWith("[") ? "array" : json.startsWith("{") && "object";
  return (type && admits(schema, type) && safeJsonParse(json)) || text;
}

function admits(schema: unknown, type: string): boolean {
  if (!isRecord(schema)) return false;
  const branches = [schema.anyOf, schema.oneOf, schema.allOf].flat();
  return [schema.type].flat().includes(type) || branches.some((branch) => admits(branch, type));
}
