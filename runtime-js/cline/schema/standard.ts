// The parts of Standard Schema and Standard JSON Schema (https://standardschema.dev) that we use.

import type { JsonSchema } from "../types.ts";

/** A schema describes two things: what it accepts, and what parsing makes of that. */
export type Side = "input" | "output";

export interface StandardProperties {
  vendor: string;
  validate?(input: unknown): StandardResult | Promise<StandardResult>;
  jsonSchema?: Record<Side, (options: ConversionOptions) => JsonSchema>;
}

export interface ConversionOptions {
  target: "draft-2020-12";
  libraryOptions?: Record<string, unknown>;
}

export interface StandardResult {
  value?: unknown;
  issues?: readonly StandardIssue[];
}

export interface StandardIssue {
  message: string;
  path?: readonly (PropertyKey | { key: PropertyKey })[];
}
