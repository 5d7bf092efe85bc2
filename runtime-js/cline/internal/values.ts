// Looking at values that came from a plugin, and so may be anything.

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Names a value in an error message, without running any of its code. */
export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "function") return "a function";
  if (Array.isArray(value)) return value.length === 0 ? "an empty array" : "an array";
  return isRecord(value) ? "an object" : String(value);
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Drops the fields that are `undefined`, so that spreading the result overrides nothing. */
export function defined<Fields extends object>(fields: Fields | undefined): Partial<Fields> {
  const entries = Object.entries(fields ?? {}).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries) as Partial<Fields>;
}

/** Use this in a replacer, since `JSON.stringify` throws on a BigInt. */
export function bigIntAsText(value: unknown): unknown {
  return typeof value === "bigint" ? String(value) : value;
}
