// The functions that Rust calls. This folder is evaluated into the startup snapshot, so top-level
// code must not touch `process` or anything else that differs from run to run.

import { internals } from "ext:core/mod.js";
import { op_clinch_note_spawn } from "ext:core/ops";
import { requireHostModule } from "./modules/builtins.ts";
import { compileCommonJs, extendRequire } from "./modules/require.ts";
import { evalScript, prepareNode } from "./node-command.ts";
import { serve } from "./serve.ts";

/**
 * `node:child_process` calls this. A shell is reported with its command, as its name says little.
 */
function noteSpawn(file: string, args: string[]): void {
  const hasCommand = /^-\w*c$/.test(args[0] ?? "") && file.endsWith("sh");
  op_clinch_note_spawn(hasCommand ? `${file} ${args[0]} ${args[1]}`.slice(0, 200) : file);
}

/** Makes a socket's handle answer a refusal as libuv would, with a status. */
function refuseByStatus(handle: Record<string, (...args: unknown[]) => number>): void {
  const EACCES = -13;
  for (const name of ["bind", "bind6", "bindWithFlags", "connect", "connect6", "listen"]) {
    const method = handle[name];
    if (!method) continue;
    handle[name] = function (...args) {
      try {
        return method.apply(this, args);
      } catch (error) {
        if ((error as Error).name === "NotCapable") return EACCES;
        throw error;
      }
    };
  }
}

// Nearly every plugin imports one of these, whose 700 names are quicker to restore than to make.
for (const specifier of ["@cline/core", "@cline/sdk"]) requireHostModule(specifier);

internals.clinch = {
  compileCommonJs,
  evalScript,
  extendRequire,
  noteSpawn,
  prepareNode,
  refuseByStatus,
  requireHostModule,
  serve,
};
