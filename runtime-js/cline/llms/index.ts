// The model code's interface to the rest of `runtime-js`. `../provided.ts` lists what plugins get.

export { normalizeProviderId } from "./builtins.ts";
export { createAgentModel, registeredHandlerIds } from "./handlers.ts";
export { fromProviderMessages, toProviderMessages } from "./messages.ts";
export { getProviderCollectionSync, registeredProviderIds } from "./registry.ts";
export { shorten } from "./shorten.ts";
export type { Message } from "./types.ts";
