// What the plugin host sees of the `@cline/*` modules, beside the agent loop and the model clients in
// `agents` and `llms`. Plugins cannot import this file.
//
// The whole folder is evaluated into the startup snapshot, so top-level code uses ECMAScript
// built-ins only, and reaches for `process` at call time.

export { keepHistoryIn } from "./core/history.ts";
export { normalizeAutomationEventType } from "./internal/automation.ts";
export { newId } from "./internal/id.ts";
export {
  checkManifest,
  type Fault,
  normalizePluginManifest,
  pluginFaults,
} from "./internal/manifest.ts";
export { NotProvidedError } from "./internal/not-provided.ts";
export { describe, isRecord } from "./internal/values.ts";
export { hostModule, providedNames } from "./modules.ts";
export { describeIssues } from "./schema/issues.ts";
export { setLibraryLoader } from "./schema/zod4.ts";
export { toolSchema } from "./tools/create.ts";
export type * from "./types.ts";
