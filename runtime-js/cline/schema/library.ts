// Recognises schemas that were made with a library. clinch bundles none, so this goes by shape and
// works with whichever copy the plugin brought, even one inlined by a bundler.

import type { JsonSchema, SchemaFlaw, ToolSchema } from "../types.ts";
import { shortenUnions } from "./keywords.ts";
import type { Side, StandardProperties } from "./standard.ts";
import { standardParser, zodParser } from "./validate.ts";
import { walk } from "./walk.ts";
import { isZod3, zod3 } from "./zod3.ts";
import { isZod4, zod4 } from "./zod4.ts";

const target = "draft-2020-12";

/** Converts a library's schema. Gives `undefined` for anything else, JSON Schema included. */
export function fromLibrary(schema: unknown): ToolSchema | undefined {
  const standard = (schema as { "~standard"?: StandardProperties } | null)?.["~standard"];
  if (isZod3(schema)) {
    const { json } = fromZod((side) => walk(schema, zod3, side));
    return { json, parse: zodParser(schema), flaw: "library" };
  }
  if (isZod4(schema)) {
    // The classic API converts itself since 4.2. Earlier versions and `zod/mini` do not.
    const own = standard?.jsonSchema;
    const convert = (side: Side) => {
      const unrepresentable = side === "input" ? "any" : "throw";
      return (
        own?.[side]({ target, libraryOptions: { unrepresentable } }) ?? walk(schema, zod4, side)
      );
    };
    const { json, flaw } = fromZod(convert);
    return { json, parse: zodParser(schema), flaw: schema.meta ? flaw : "library" };
  }
  // zod also tags the result of `z.toJSONSchema()`, which the plugin means as plain JSON Schema.
  if (!standard || standard.vendor === "zod") return undefined;
  if (!standard.jsonSchema) {
    throw new TypeError(
      `this ${standard.vendor} schema does not implement Standard JSON Schema; ` +
        "convert it with the library's JSON Schema adapter first",
    );
  }
  // The result is copied, because it is paired with its parser by identity and a library may cache
  // it.
  const json = { ...standard.jsonSchema.input({ target }) };
  return { json, parse: standardParser(standard), flaw: "library" };
}

/**
 * Cline describes the output side, and throws if JSON Schema cannot (a transform, a date). We then
 * describe the input side, which is what the model has to produce anyway.
 */
function fromZod(convert: (side: Side) => JsonSchema): ToolSchema {
  let json: JsonSchema;
  let flaw: SchemaFlaw | undefined;
  try {
    json = convert("output");
  } catch {
    json = convert("input");
    flaw = "unrepresentable";
  }
  // The zod inside Cline does both of these itself; older ones do not.
  shortenUnions(json);
  for (const [name, definition] of Object.entries(json.$defs ?? {})) {
    if (definition.id === name) delete definition.id;
  }
  return { json, flaw };
}
