// The functions that Rust calls. This folder is evaluated into the startup snapshot, so top-level
// code must not touch `process` or anything else that differs from run to run.

import { internals } from "ext:core/mod.js";
import { requireHostModule } from "./modules/builtins.ts";
import { compileCommonJs, extendRequire } from "./modules/require.ts";
import { evalScript, prepareNode } from "./node.ts";
import { serve } from "./serve.ts";

internals.clinch = {
  compileCommonJs,
  evalScript,
  extendRequire,
  prepareNode,
  requireHostModule,
  serve,
};
