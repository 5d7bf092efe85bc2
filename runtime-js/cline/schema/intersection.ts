// Two closed objects under `allOf` reject each other's keys, so that nothing matches. zod pools
// the keys when it parses; merging the objects says the same in JSON Schema.

import { isRecord } from "../internal/values.ts";
import type { JsonSchema } from "../types.ts";

interface PlainObject extends JsonSchema {
  properties?: Record<string, JsonSchema>;
  required?: string[];
  additionalProperties?: JsonSchema | false;
}

const OBJECT_KEYWORDS = ["type", "properties", "required", "additionalProperties"];

export function intersection(left: JsonSchema, right: JsonSchema): JsonSchema {
  const parts = [left, right].flatMap((part) => branchesOf(part, "allOf") ?? [part]);
  return distribute(parts) ?? combine(parts);
}

/** Rewrites `(A | B) & C` as `(A & C) | (B & C)`, if all of them are plain objects. */
function distribute(parts: JsonSchema[]): JsonSchema | undefined {
  for (const keyword of ["oneOf", "anyOf"]) {
    for (const union of parts) {
      const branches = branchesOf(union, keyword);
      const others = parts.filter((part) => part !== union);
      if (branches && [...others, ...branches].every(isPlainObject)) {
        return { [keyword]: branches.map((branch) => combine([...others, branch])) };
      }
    }
  }
  return undefined;
}

function combine(parts: JsonSchema[]): JsonSchema {
  return parts.every(isPlainObject) ? merge(parts) : { allOf: parts };
}

function merge(objects: PlainObject[]): JsonSchema {
  const keys = new Set(objects.flatMap((object) => Object.keys(object.properties ?? {})));
  const properties = Array.from(keys, (key) => {
    const demands = objects.flatMap((object) => {
      const listed = object.properties?.[key];
      return listed ? [listed] : catchAll(object);
    });
    return [key, allOf(demands)];
  });
  const required = [...new Set(objects.flatMap((object) => object.required ?? []))];
  const catchAlls = objects.flatMap(catchAll);
  const closed = objects.every((object) => object.additionalProperties === false);
  return {
    type: "object",
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
    ...(closed && { additionalProperties: false }),
    ...(catchAlls.length > 0 && { additionalProperties: allOf(catchAlls) }),
  };
}

function allOf(schemas: JsonSchema[]): JsonSchema | undefined {
  const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  return distinct.length === 1 ? distinct[0] : combine(distinct);
}

/** What an object demands of the keys it does not list: one schema, or none. */
function catchAll({ additionalProperties: schema }: PlainObject): JsonSchema[] {
  return isRecord(schema) && Object.keys(schema).length > 0 ? [schema] : [];
}

/** Any further keyword, even a description, would be lost or misplaced by merging. */
function isPlainObject(schema: JsonSchema): schema is PlainObject {
  return schema.type === "object" && Object.keys(schema).every((k) => OBJECT_KEYWORDS.includes(k));
}

/** The branches of a schema that consists of `keyword` alone. */
function branchesOf(schema: JsonSchema, keyword: string): JsonSchema[] | undefined {
  return Object.keys(schema).join() === keyword ? (schema[keyword] as JsonSchema[]) : undefined;
}
