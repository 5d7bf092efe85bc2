// What the rest of `runtime-js` uses of the models. `../provided.ts` lists what plugins get.

export { builtIns, isBuiltInProviderId, normalizeProviderId } from "./builtins.ts";
export { isImageBlock } from "./conversation.ts";
export { createAgentModel, registeredHandlerIds } from "./handlers.ts";
export { fromProviderMessages, toProviderMessages } from "./messages.ts";
export { getProviderCollectionSync, modelsOf, registeredProviderIds } from "./registry.ts";
export { shorten } from "./shorten.ts";
export type { Block, Message } from "./types.ts";
