// What a module's export must look like to count as a plugin.

import type { AgentPlugin, Capability, PluginManifest } from "../types.ts";
import { describe, isRecord } from "./values.ts";

export const CAPABILITIES: readonly Capability[] = [
  "hooks",
  "tools",
  "commands",
  "rules",
  "skills",
  "messageBuilders",
  "providers",
  "automationEvents",
  "mcp",
];

const TARGET_LISTS = ["providerIds", "modelIds"] as const;

/** Throws unless `plugin` is a well-formed plugin. The message names the fault and its remedy. */
export function checkManifest(plugin: unknown): asserts plugin is AgentPlugin {
  const fault = pluginFault(plugin);
  if (fault) throw new Error(fault);
}

function pluginFault(plugin: unknown): string | undefined {
  if (typeof plugin === "function") {
    return "the plugin is a function, and factories are not called; export the object it makes";
  }
  if (!isRecord(plugin)) {
    return `the plugin is ${describe(plugin)}; export an object with \`name\` and \`manifest\``;
  }
  const { name, manifest, setup, hooks } = plugin;
  if (typeof name !== "string" || name === "") {
    return `\`name\` is ${describe(name)}; give the plugin a non-empty string as its name`;
  }
  if (setup !== undefined && setup !== null && typeof setup !== "function") {
    return `\`setup\` is ${describe(setup)}; make it a function, or leave it out`;
  }
  const hasHooks = isRecord(hooks) && Object.values(hooks).some((h) => typeof h === "function");
  return manifestFault(manifest, hasHooks);
}

/** What is wrong with a manifest, if anything. */
export function manifestFault(manifest: unknown, hasHooks: boolean): string | undefined {
  if (!isRecord(manifest)) {
    return `\`manifest\` is ${describe(manifest)}; add one, such as { capabilities: ["tools"] }`;
  }
  const { capabilities } = manifest;
  const remedy = `list one or more of: ${CAPABILITIES.join(", ")}`;
  if (!Array.isArray(capabilities) || capabilities.length === 0) {
    return `\`manifest.capabilities\` is ${describe(capabilities)}; ${remedy}`;
  }
  for (const capability of capabilities) {
    if (!CAPABILITIES.includes(capability)) {
      return `\`manifest.capabilities\` has the unknown entry ${describe(capability)}; ${remedy}`;
    }
  }
  for (const field of TARGET_LISTS) {
    // Cline refuses an explicit `undefined` too.
    if (Object.hasOwn(manifest, field) && !isStringArray(manifest[field])) {
      return `\`manifest.${field}\` is not an array of strings; make it one, or leave the key out`;
    }
  }
  if (hasHooks && !capabilities.includes("hooks")) {
    return 'the plugin has hooks but not the "hooks" capability; add it to `manifest.capabilities`';
  }
  return undefined;
}

/** A copy with the targeting lists trimmed. An all-blank list stays, and so matches nothing. */
export function normalizePluginManifest(manifest: PluginManifest): PluginManifest {
  const normalized = { ...manifest };
  for (const field of TARGET_LISTS) {
    const ids = manifest[field];
    const trimmed = isStringArray(ids) ? ids.map((id) => id.trim()).filter(Boolean) : [];
    if (trimmed.length > 0) normalized[field] = trimmed;
  }
  return normalized;
}

function isStringArray(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}
