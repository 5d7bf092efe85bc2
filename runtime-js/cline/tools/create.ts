// Tools and their input schemas.

import { describe, isRecord } from "../internal/values.ts";
import { fromLibrary } from "../schema/library.ts";
import type { AgentTool, JsonSchema, ToolSchema } from "../types.ts";

/**
 * Maps each JSON Schema that was handed to the plugin to the library schema behind it. It is kept
 * aside so that the plugin sees exactly the objects that Cline would give it.
 */
const origins = new WeakMap<object, ToolSchema>();

export function createTool(config: AgentTool): AgentTool {
  const schema = readSchema(config.inputSchema);
  if (!schema) {
    throw new TypeError(
      `the \`inputSchema\` of tool "${config.name}" is ${describe(config.inputSchema)}; ` +
        'give it a schema, or { type: "object" } if it takes no input',
    );
  }
  return {
    name: config.name,
    description: config.description,
    inputSchema: handOut({ ...schema, json: asToolInput(schema.json) }),
    execute: config.execute,
    timeoutMs: config.timeoutMs ?? 30_000,
    retryable: config.retryable ?? true,
    maxRetries: config.maxRetries ?? 3,
    lifecycle: config.lifecycle,
    executionMode: config.executionMode,
    successContext: config.successContext,
    resultPolicy: config.resultPolicy,
    policyDependencies: config.policyDependencies,
  };
}

export function zodToJsonSchema(schema: unknown): JsonSchema {
  const converted = fromLibrary(schema);
  if (converted) return handOut(converted);
  throw new TypeError(`zodToJsonSchema takes a zod schema, but got ${describe(schema)}`);
}

/** Interprets the `inputSchema` of a tool that was given to `registerTool`. */
export function toolSchema(inputSchema: unknown): ToolSchema {
  const converted = fromLibrary(inputSchema);
  if (converted) {
    const flaw = converted.flaw === "library" ? "library" : "unwrapped";
    return { ...converted, json: asToolInput(converted.json), flaw };
  }
  // Only `createTool` tidies JSON Schema; here it goes to the model as it was written.
  return readSchema(inputSchema) ?? { json: { type: "object", properties: {} } };
}

function readSchema(schema: unknown): ToolSchema | undefined {
  const converted = fromLibrary(schema);
  if (converted || !isRecord(schema)) return converted;
  return { ...origins.get(schema), json: schema };
}

function handOut(schema: ToolSchema): JsonSchema {
  origins.set(schema.json, schema);
  return schema.json;
}

/** Model providers want `type: "object"` at the top. Supplies it where the schema implies it. */
function asToolInput({ $schema: _, ...schema }: JsonSchema): JsonSchema {
  if (typeof schema.type === "string") return schema;
  if ("properties" in schema || "required" in schema || "additionalProperties" in schema) {
    return { ...schema, type: "object" };
  }
  for (const keyword of ["oneOf", "anyOf", "allOf"]) {
    const branches = schema[keyword];
    if (!Array.isArray(branches) || branches.length === 0) continue;
    const isObject = (branch: unknown) => isRecord(branch) && branch.type === "object";
    if (keyword === "allOf" ? branches.some(isObject) : branches.every(isObject)) {
      return { ...schema, type: "object" };
    }
    throw new Error(
      `a tool takes an object, but its \`inputSchema\`'s \`${keyword}\` ` +
        "admits other values; move it into a property of an object",
    );
  }
  return schema;
}
