// How each kind of type is spelled in JSON Schema. Where there is a choice it is that of the zod
// inside Cline, so that a schema reads the same whichever version of zod it was written with.

import { isRecord } from "../internal/values.ts";
import type { JsonSchema } from "../types.ts";

/** A property of an object, or an item of a tuple. */
export interface Member {
  schema: JsonSchema;
  optional: boolean;
}

/** `others` describes the keys that are not listed; `undefined` says nothing about them. */
export function object(members: [string, Member][], others?: JsonSchema | false): JsonSchema {
  const required = members.filter(([, { optional }]) => !optional).map(([key]) => key);
  return {
    type: "object",
    properties: Object.fromEntries(members.map(([key, { schema }]) => [key, schema])),
    ...(required.length > 0 && { required }),
    ...(others !== undefined && { additionalProperties: others }),
  };
}

export function record(keys: JsonSchema, values: JsonSchema, required: string[] = []): JsonSchema {
  return {
    type: "object",
    propertyNames: asText(keys),
    additionalProperties: values,
    ...(required.length > 0 && { required }),
  };
}

/** Property names are strings, so a numeric key is described by how it is written. */
function asText(keys: JsonSchema): JsonSchema {
  if (keys.type !== "number" && keys.type !== "integer") return keys;
  if (Array.isArray(keys.enum)) return { type: "string", enum: keys.enum.map(String) };
  if ("const" in keys) return { type: "string", const: String(keys.const) };
  return { type: "string", pattern: keys.type === "integer" ? "^-?\\d+$" : "^-?\\d+(?:\\.\\d+)?$" };
}

export function tuple(items: Member[], rest?: JsonSchema): JsonSchema {
  const minItems = items.findLastIndex(({ optional }) => !optional) + 1;
  return {
    type: "array",
    prefixItems: items.map(({ schema }) => schema),
    items: rest ?? false,
    ...(minItems > 0 && { minItems }),
    ...(!rest && { maxItems: items.length }),
  };
}

export function enumeration(values: unknown[]): JsonSchema {
  if (values.length === 0) return { not: {} };
  const [type, ...otherTypes] = new Set(values.map(typeOf));
  return { ...(otherTypes.length === 0 && { type }), enum: values };
}

/** Gives `undefined` if JSON has no way to write one of the values. */
export function literal(values: unknown[]): JsonSchema | undefined {
  if (values.some((value) => value === undefined || typeof value === "bigint")) return undefined;
  return values.length === 1 ? { type: typeOf(values[0]), const: values[0] } : enumeration(values);
}

function typeOf(value: unknown): string {
  return value === null ? "null" : typeof value;
}

/** The values of a TypeScript `enum`, whose object also maps each number back to its name. */
export function enumValues(entries: Record<string, string | number>): unknown[] {
  const numbers = Object.values(entries).filter((value) => typeof value === "number");
  const reverseKeys = new Set(numbers.map(String));
  return Object.keys(entries)
    .filter((key) => !reverseKeys.has(key))
    .map((key) => entries[key]);
}

/** Rewrites, in place and at any depth, an `anyOf` of bare types as a list in `type`. */
export function shortenUnions(schema: JsonSchema): void {
  for (const child of subschemas(schema)) shortenUnions(child);

  const branches = schema.anyOf;
  if (!Array.isArray(branches) || branches.length === 0 || "type" in schema) return;
  if (!branches.every((branch) => isRecord(branch) && Object.keys(branch).join() === "type"))
    return;
  const types = [...new Set(branches.flatMap((branch) => branch.type))];
  delete schema.anyOf;
  schema.type = types.length === 1 ? types[0] : types;
}

const SCHEMA_MAPS = ["properties", "patternProperties", "$defs"];
const SCHEMA_HOLDERS = [
  "items",
  "prefixItems",
  "additionalProperties",
  "propertyNames",
  "anyOf",
  "oneOf",
  "allOf",
];

/** Goes by keyword, because `default` and `examples` hold data that may look like a schema. */
function subschemas(schema: JsonSchema): JsonSchema[] {
  return [
    ...SCHEMA_MAPS.flatMap((keyword) => Object.values(schema[keyword] ?? {})),
    ...SCHEMA_HOLDERS.flatMap((keyword) => schema[keyword]),
  ].filter(isRecord);
}
