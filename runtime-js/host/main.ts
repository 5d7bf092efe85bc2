// The functions that Rust calls. This folder is evaluated into the startup snapshot, so top-level
// code must not touch `process` or anything else that differs from run to run.

import { internals } from "ext:core/mod.js";
import * as corrections from "./corrections/index.ts";
import { requireHostModule } from "./modules/builtins.ts";
import { compileCommonJs, extendRequire } from "./modules/require.ts";
import { evalScript, prepareNode } from "./node-command.ts";
import { rehearse } from "./rehearsal.ts";
import { serve } from "./serve.ts";

// Nearly every plugin imports one of these, whose 700 names are quicker to restore than to make.
for (const specifier of ["@cline/core", "@cline/sdk"]) requireHostModule(specifier);
rehearse();

internals.clinch = {
  compileCommonJs,
  corrections,
  evalScript,
  extendRequire,
  prepareNode,
  requireHostModule,
  serve,
};
