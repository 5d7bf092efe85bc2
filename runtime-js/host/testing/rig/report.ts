// What a plugin's process tells `plugin test`: the `Note` of `crates/authoring/src/testing/heard.rs`.

import { emitEvent } from "../../wire.ts";

type Note =
  | { type: "fault"; message: string; help: string; location?: object | null }
  | { type: "hookResult"; hook: string; result: unknown }
  | { type: "coverage"; files: object[] };

export function report(note: Note): void {
  emitEvent("clinch:test", note);
}
