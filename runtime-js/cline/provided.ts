// Every `@cline/*` function, class and object that is real. A name listed here appears in each
// module that `exports.json` gives it to, so one line here serves all of them.

export { AgentRuntimeAbortError } from "./agents/errors.ts";
export { mergeOptions as mergeModelOptions } from "./agents/request.ts";
export {
  AgentRuntime,
  AgentRuntime as Agent,
  createAgentRuntime,
  createAgentRuntime as createAgent,
} from "./agents/runtime.ts";
export { ClineCore } from "./core/core.ts";
export {
  buildClineSystemPrompt,
  buildClineSystemPrompt as getClineDefaultSystemPrompt,
} from "./core/prompt.ts";
export { isSessionNotFoundError, SessionNotFoundError } from "./core/session.ts";
export { noopBasicLogger } from "./internal/logger.ts";
export { normalizePluginManifest } from "./internal/manifest.ts";
export { ContributionRegistry, createContributionRegistry } from "./internal/registry.ts";
export {
  estimateRequestInputTokens,
  estimateTokens,
  safeJsonParse,
  safeJsonStringify,
  stripUtf8Bom,
  trimNonEmpty,
  truncateStr,
} from "./internal/text.ts";
export { defined as omitUndefinedValues, messageOf as getErrorMessage } from "./internal/values.ts";
export { isBuiltInProviderId, normalizeProviderId } from "./llms/builtins.ts";
export { classifyProviderError, isRetryableProviderError } from "./llms/errors.ts";
export { createGateway, DefaultGateway } from "./llms/gateway.ts";
export {
  createHandler,
  createHandlerAsync,
  getRegisteredHandler,
  getRegisteredHandlerAsync,
  hasRegisteredHandler,
  isRegisteredHandlerAsync,
  registerAsyncHandler,
  registerHandler,
} from "./llms/handlers.ts";
export {
  getAllProviders,
  getModelOverridesForProvider,
  getModelsForProvider,
  getProvider,
  getProviderCollection,
  getProviderCollectionSync,
  getProviderIds,
  hasProvider,
  MODEL_COLLECTIONS_BY_PROVIDER_ID,
  registerModel,
  registerProvider,
  resetRegistry,
  unregisterModel,
  unregisterProvider,
} from "./llms/registry.ts";
export { validateWithZod } from "./schema/validate.ts";
export * from "./shared/helpers.ts";
export * from "./shared/storage.ts";
export * from "./shared/user-input.ts";
export { createTool, zodToJsonSchema } from "./tools/create.ts";
export { createShellTool } from "./tools/definitions.ts";
export {
  CommandExitError,
  createApplyPatchExecutor,
  createDefaultExecutors,
  createEditorExecutor,
  createShellExecutor,
  createShellExecutor as createDefaultShellExecutor,
} from "./tools/executors.ts";
export * from "./tools/sets.ts";
