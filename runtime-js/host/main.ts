// The functions that Rust calls. This folder is evaluated into the startup snapshot, so top-level
// code must not touch `process` or anything else that differs from run to run.

import { internals } from "ext:core/mod.js";
import { op_clinch_note_spawn } from "ext:core/ops";
import { requireHostModule } from "./modules/builtins.ts";
import { compileCommonJs, extendRequire } from "./modules/require.ts";
import { evalScript, prepareNode } from "./node.ts";
import { serve } from "./serve.ts";

/** Called by `node:child_process`. A shell's name says little without its command. */
function noteSpawn(file: string, args: string[]): void {
  const hasCommand = /^-\w*c$/.test(args[0] ?? "") && file.endsWith("sh");
  op_clinch_note_spawn(hasCommand ? `${file} ${args[0]} ${args[1]}`.slice(0, 200) : file);
}

internals.clinch = {
  compileCommonJs,
  evalScript,
  extendRequire,
  noteSpawn,
  prepareNode,
  requireHostModule,
  serve,
};
