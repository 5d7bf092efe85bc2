// The catalogue of providers and models. What a plugin registers hides a built-in entry, in that
// plugin's process alone.

import { builtIns } from "./builtins.ts";
import type { ModelCollection, ModelInfo, ProviderInfo } from "./types.ts";

type Models = Record<string, ModelInfo>;

const providers = new Map<string, ModelCollection>();
const overlays = new Map<string, Map<string, ModelInfo>>();

export function registerProvider(collection: ModelCollection): void {
  if (typeof collection?.provider?.id !== "string") {
    throw new TypeError("Llms.registerProvider takes `{ provider: { id, ... }, models }`");
  }
  providers.set(collection.provider.id, collection);
}

export function registerModel(providerId: string, modelId: string, info: ModelInfo): void {
  const models = overlays.get(providerId) ?? new Map();
  overlays.set(providerId, models.set(modelId, { ...info, id: modelId }));
}

export function unregisterProvider(providerId: string): boolean {
  overlays.delete(providerId);
  return providers.delete(providerId);
}

export function unregisterModel(providerId: string, modelId: string): boolean {
  return overlays.get(providerId)?.delete(modelId) ?? false;
}

export function resetRegistry(): void {
  overlays.clear();
  providers.clear();
}

export function registeredProviderIds(): string[] {
  return [...providers.keys()];
}

export function getProviderIds(): string[] {
  return [...new Set([...builtIns().keys(), ...providers.keys()])];
}

export function getProviderCollectionSync(providerId: string): ModelCollection | undefined {
  return providers.get(providerId) ?? builtIns().get(providerId);
}

export function hasProvider(providerId: string): boolean {
  return getProviderCollectionSync(providerId) !== undefined;
}

export function modelsOf(providerId: string): Models {
  return { ...getProviderCollectionSync(providerId)?.models, ...overlayOf(providerId) };
}

function overlayOf(providerId: string): Models {
  return Object.fromEntries(overlays.get(providerId) ?? []);
}

export async function getProviderCollection(id: string): Promise<ModelCollection | undefined> {
  return getProviderCollectionSync(id);
}

export async function getProvider(id: string): Promise<ProviderInfo | undefined> {
  return getProviderCollectionSync(id)?.provider;
}

export async function getAllProviders(): Promise<ProviderInfo[]> {
  return getProviderIds().flatMap((id) => getProviderCollectionSync(id)?.provider ?? []);
}

export async function getModelsForProvider(
  id: string,
  { filter }: { filter?: "chat" } = {},
): Promise<Models> {
  const isWanted = ({ operation = "language" }: ModelInfo) => !filter || operation === "language";
  return Object.fromEntries(Object.entries(modelsOf(id)).filter(([, model]) => isWanted(model)));
}

export async function getModelOverridesForProvider(id: string): Promise<Models> {
  return { ...providers.get(id)?.models, ...overlayOf(id) };
}

export const MODEL_COLLECTIONS_BY_PROVIDER_ID: Record<string, ModelCollection> = new Proxy(
  {},
  {
    get: (_, id: string) => getProviderCollectionSync(id),
    has: (_, id: string) => hasProvider(id),
    ownKeys: getProviderIds,
    getOwnPropertyDescriptor(_, id: string) {
      const value = getProviderCollectionSync(id);
      return value && { value, enumerable: true, configurable: true };
    },
  },
);
