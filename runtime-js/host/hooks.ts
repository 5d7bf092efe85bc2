// Gives a hook's payload back the types that JSON took from it.

import type { HookName } from "../cline/index.ts";
import type { CallContext } from "./wire.ts";

type Fields = Record<string, unknown>;

export function reviveHookPayload(name: HookName, payload: object, call: CallContext): object {
  const fields = payload as Fields;
  if (name === "afterTool") {
    for (const key of ["startedAt", "endedAt"]) {
      if (key in fields) fields[key] = new Date(fields[key] as number | string);
    }
  } else if (name === "beforeModel" && isFields(fields.request)) {
    fields.request.signal = call.signal;
  } else if (name === "afterRun" || name === "onEvent") {
    reviveError(fields);
    if (isFields(fields.result)) reviveError(fields.result);
  }
  return payload;
}

function reviveError(holder: Fields): void {
  const { error } = holder;
  if (isFields(error)) holder.error = Object.assign(new Error(String(error.message)), error);
}

function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null;
}
