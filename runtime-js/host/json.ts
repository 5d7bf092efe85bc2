// Reads and writes the JSON that passes between a worker and the host.

// These are saved now, since a plugin may replace them.
export const { parse } = JSON;
const { stringify } = JSON;

/** Writes JSON that Rust can read: big integers become strings, and all text is well formed. */
export function encode(value: unknown): string {
  let json: string | undefined;
  try {
    json = stringify(value);
  } catch {
    // The first attempt has no replacer, because one makes every message several times slower.
    json = stringify(value, (_, item) => (typeof item === "bigint" ? String(item) : item));
  }
  if (json === undefined) return "null";
  // Half of a surrogate pair, as left by cutting a string, is the only `\udXXX` that is written.
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\(\\|ud[89a-f]..)/g, (all, what) => (what === "\\" ? all : "\\ufffd"));
}
