// Describes what a handler returned, as the `Outcome` of `crates/base/src/protocol/trial.rs`.

import { messageOf } from "../failure.ts";
import { encode, parse } from "../json.ts";
import { isPlain } from "./watch.ts";

const MAX_LENGTH = 256 << 10;
const { stringify } = JSON;

/** `isSerialised` says that Cline will write it as JSON, as it does a tool's result. */
export function describeResult(result: unknown, isSerialised: boolean): object {
  const isData = typeof result !== "object" || Array.isArray(result) || isPlain(result);
  // A short arrow function returns a timer or a response by chance.
  if (result === undefined || !(isSerialised || isData)) return { type: "undefined" };
  let lost: string | undefined;
  try {
    const json = stringify(result, (_, value) => {
      lost ??= lostInJson(value);
      return value;
    });
    if (json === undefined) return { type: "undefined" };
    return {
      type: "returned",
      value: json.length > MAX_LENGTH ? null : parse(encode(result)),
      lost,
    };
  } catch (error) {
    if (!isSerialised) return { type: "returned" };
    return { type: "unserialisable", cause: messageOf(error).split("\n")[0] };
  }
}

/** Names a value that JSON writes as `{}`. */
function lostInJson(value: unknown): string | undefined {
  if (typeof value !== "object" || value === null || isPlain(value)) return undefined;
  if (value instanceof Promise) return "a promise";
  if (value instanceof Error)
    return Object.hasOwn({ ...value }, "message") ? undefined : "an error";
  if (value instanceof Map) return "a Map";
  if (value instanceof Set) return "a Set";
  return Symbol.iterator in value && "next" in value ? "an iterator" : undefined;
}
