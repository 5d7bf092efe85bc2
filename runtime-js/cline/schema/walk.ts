// Converts a zod schema that cannot convert itself. This file deals with recursion and `$defs`; a
// dialect knows how one major version of zod lays out its nodes.

import type { JsonSchema } from "../types.ts";
import type { Side } from "./standard.ts";

export interface Dialect<Node> {
  /** The keywords for one node, without its metadata. */
  convert(node: Node, walker: Walker<Node>): JsonSchema;
  /** Gives `description` and similar keywords. An `id` moves the node to `$defs`. */
  metadata(node: Node): JsonSchema | undefined;
}

export interface Walker<Node> {
  side: Side;
  visit(node: Node): JsonSchema;
  /** Stands for a node that JSON Schema cannot describe. Throws on the output side. */
  unrepresentable(): JsonSchema;
}

export function walk<Node>(root: Node, dialect: Dialect<Node>, side: Side): JsonSchema {
  const ancestors = new Set<Node>();
  /** The nodes that are written once, under `$defs`. */
  const names = new Map<Node, string>();
  const definitions = new Map<string, JsonSchema>();
  let anonymous = 0;

  function visit(node: Node): JsonSchema {
    if (ancestors.has(node) && !names.has(node)) {
      if (node === root) return { $ref: "#" };
      names.set(node, `__schema${anonymous++}`);
    }
    const known = names.get(node);
    if (known !== undefined) return reference(known);

    const { id, ...metadata } = dialect.metadata(node) ?? {};
    if (typeof id === "string") names.set(node, id);
    ancestors.add(node);
    const json = { ...dialect.convert(node, walker), ...metadata };
    ancestors.delete(node);

    const name = names.get(node);
    if (name === undefined) return json;
    definitions.set(name, json);
    return reference(name);
  }

  function unrepresentable(): JsonSchema {
    if (side === "input") return {};
    throw new TypeError("the schema's output has no JSON Schema");
  }

  const walker = { side, visit, unrepresentable };
  const json = { $schema: "https://json-schema.org/draft/2020-12/schema", ...visit(root) };
  const $defs = definitions.size > 0 ? Object.fromEntries(definitions) : undefined;
  // The round trip drops the keywords left `undefined`, and detaches the plugin's default values.
  return JSON.parse(JSON.stringify({ ...json, $defs }));
}

function reference(name: string): JsonSchema {
  return { $ref: `#/$defs/${name.replaceAll("~", "~0").replaceAll("/", "~1")}` };
}
